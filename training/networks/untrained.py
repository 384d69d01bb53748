"""The weights that training starts from."""

from training.networks.checkpoint import Checkpoint
from training.networks.registry import architecture_named


def untrained(network: str, seed: int = 0) -> Checkpoint:
    architecture, weights = architecture_named(network).untrained(seed)
    return Checkpoint(architecture, weights, f"untrained {network}")
