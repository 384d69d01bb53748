"""A run's worktree: making it, sharing docs with it, and saving what it holds."""
