"""Chess: labelled data, networks, the trainer and the arena."""

READY = "engine.build:require_fresh_build"
"""Comes before a command's imports, as a stale build may lack the very names that they ask for."""
