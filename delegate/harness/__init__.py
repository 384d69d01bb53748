"""Takes a brief to a landing: worktrees, opencode, supervision and checks."""
