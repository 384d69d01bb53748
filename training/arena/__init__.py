"""Matches, ratings, and the evaluation of every checkpoint of a run."""
