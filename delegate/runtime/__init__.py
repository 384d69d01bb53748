"""What every layer stands on: errors, progress, processes, git, files and the store."""
