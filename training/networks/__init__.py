"""Networks: their families, their checkpoints, and their forward passes for play."""
