"""The coding agents, each behind one interface."""
