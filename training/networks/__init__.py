"""The two families of networks: their shapes, checkpoints, torch modules and forward passes."""
