"""Chess: labelled data, networks, the trainer and the arena."""

READY = "engine.build:require_fresh_build"
"""Called before a command is imported, since a stale build may lack names that it imports."""
