"""Intervals and error rates, as plain arithmetic."""
