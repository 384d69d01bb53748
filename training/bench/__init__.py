"""The engine's speed, each figure beside its yardstick, and the signature of its search."""
