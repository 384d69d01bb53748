"""The coding agents that a run can drive."""
