"""Keeping an agent's commands from the user's environment, files and keys."""
