"""Elo and the sequential test, from counts of results."""
