"""The weights that training starts from."""

import math

import numpy as np

from training.networks.architecture import architecture_named
from training.networks.checkpoint import Checkpoint

CONSTANTS = {
    "difference": 0.0,
    "by_state": 0.0,
    "traits": 0.0,
    "running_mean": 0.0,
    "running_var": 1.0,
}
SPREADS = {"by_square": 0.05, "skip": 0.02, "head": 0.1, "output": 0.1, "move_table": 0.02}
"""Standard deviations. Some 28 rows of `by_square` are summed, and must stay inside 0 to 1."""
SPARSE_BIAS = 0.3


def untrained(network: str, seed: int = 0) -> Checkpoint:
    architecture = architecture_named(network)
    random = np.random.default_rng(seed)
    weights = {}
    for name, shape in architecture.shapes().items():
        mean, spread = _distribution(name, shape)
        weights[name] = mean + spread * random.standard_normal(shape, np.float32)
    return Checkpoint(architecture, weights, f"untrained {network}")


def _distribution(name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    part = name.rpartition(".")[2]
    if part in CONSTANTS:
        return CONSTANTS[part], 0.0
    if part in SPREADS:
        return 0.0, SPREADS[part]
    if part.endswith("bias"):
        return (SPARSE_BIAS if "_inputs." in name else 0.0), 0.0
    if len(shape) == 1:
        # A block's last normalisation starts small, so that a deep trunk starts near the identity.
        return (0.2 if ".bn2." in name else 1.0), 0.0
    return 0.0, 1 / math.sqrt(3 * math.prod(shape[1:]))
