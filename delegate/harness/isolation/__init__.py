"""The trust boundary: how code that an agent may have written is run. Start at `shell.py`."""
