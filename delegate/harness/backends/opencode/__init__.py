"""Finding, starting and talking to opencode."""
