"""Pools of workers for a stage's tasks: this machine's threads, or a Ray cluster."""
