"""`delegate train`: from a dataset and settings to a run of checkpoints."""
