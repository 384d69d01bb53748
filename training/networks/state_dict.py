"""ResNets that other trainers saved as bare torch state dicts (`.pt`)."""

import warnings
from pathlib import Path

import torch

from delegate.runtime.errors import FormatError
from training.networks.checkpoint import Checkpoint, DamagedError
from training.networks.modules import with_answers
from training.networks.registry import architecture_named


def read_state_dict(path: Path, source: str) -> Checkpoint:
    """The weights alone, with the shape inferred from them. No code in the file is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # The unpickler lets any kind of error through.
        raise DamagedError(
            f"{source} is damaged, or holds more than tensors ({type(error).__name__}). "
            "Save it again with torch.save(model.state_dict(), path)."
        ) from error

    foreign = (
        f"{source} is not the state dict of a ResNet with `stem` and `trunk` layers. "
        "Save it with torch.save(model.state_dict(), path)."
    )
    if not isinstance(state, dict) or not all(map(torch.is_tensor, state.values())):
        raise FormatError(foreign)
    weights = {
        str(name).removeprefix("_orig_mod."): tensor.detach().to_dense().float().numpy()
        for name, tensor in state.items()
        if not str(name).endswith(".num_batches_tracked")
    }
    blocks = len({name.split(".")[1] for name in weights if name.startswith("trunk.")})
    try:
        architecture = architecture_named(f"resnet-{blocks}x{len(weights['stem.0.weight'])}")
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(foreign) from error
    return with_answers(Checkpoint(architecture, weights, source))
