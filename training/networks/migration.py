"""The tensors of an earlier version of the checkpoint, as today's networks need them."""

import numpy as np
from numpy.typing import NDArray

from engine._native.networks import MOVE_ROWS
from training.networks.architecture import Architecture

_TACTIC_ROWS_OF_VERSION_1 = 480


def from_version_1(
    architecture: Architecture, tensors: dict[str, NDArray[np.float32]]
) -> dict[str, NDArray[np.float32]]:
    """Its sparse networks saw neither traits nor menaces. They answer as they always did."""
    migrated = {
        name: np.zeros(shape, np.float32)
        for name, shape in architecture.shapes().items()
        if name.endswith(".traits")
    }
    for name, tensor in tensors.items():
        # The optimizer's moments too.
        if "move_table" in name and tensor.ndim == 2:
            tactics = tensor[-_TACTIC_ROWS_OF_VERSION_1:]
            for_menaces = np.resize(tactics, (MOVE_ROWS - len(tensor), tensor.shape[1]))
            tensor = np.vstack([tensor, for_menaces])
        migrated[name] = tensor
    return migrated
