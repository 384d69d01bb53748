"""Gated self-play: games, a replay window, training, and a gate that a candidate must pass."""
