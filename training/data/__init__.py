"""Datasets: labelling, importing, merging, and reading them back as batches."""
