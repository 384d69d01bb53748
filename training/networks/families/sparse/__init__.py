"""`sparse-N`: a small network for CPUs, which the engine plays by itself."""
