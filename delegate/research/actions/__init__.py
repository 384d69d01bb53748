"""What the `study` commands and the harness do with a study, a module for each."""
