"""Saved games, and the results that follow from them alone."""
