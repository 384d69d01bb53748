"""From a worktree's files to the base: merging, checking, measuring and landing."""
