"""ResNets that other trainers saved as torch state dicts (`.pt`), bare or beside other things."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from delegate.runtime.errors import FormatError
from delegate.runtime.output import size
from training.networks.checkpoint import Checkpoint, DamagedError
from training.networks.modules import with_answers
from training.networks.registry import architecture_named

USUAL_KEYS = ("net", "model", "state_dict", "model_state_dict")
"""Where a file has several networks, as a trainer's and its average, these name the one to play."""
MOST_BYTES = 8 * 10**9
MOST_GROWTH = 20
"""torch does not compress its archives, and weights would hardly shrink."""

_WRAPPERS = re.compile(r"^(_orig_mod\.|module\.)+")
"""torch.compile and DistributedDataParallel put these before every name."""
_BESIDE_THE_WEIGHTS = (
    "argparse.Namespace",
    "numpy.dtype",
    "numpy.ndarray",
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("scalar", "_reconstruct")
    ),
)
"""What trainers often save too: their flags, a mean loss, a random generator's state."""


class _Unread:
    """Takes the place of each of those, so that none of their code is run."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_state_dict(path: Path, source: str) -> Checkpoint:
    """The weights alone, with the shape inferred from them. No code in the file is run."""
    try:
        _require_usual_size(path, source)
        unread: list[Any] = [(_Unread, name) for name in _BESIDE_THE_WEIGHTS]
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(unread):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except FormatError:
        raise
    except Exception as error:  # The unpickler lets any kind of error through.
        raise DamagedError(
            f"{source} is damaged, or holds more than tensors ({type(error).__name__}). "
            "Save it again with torch.save(model.state_dict(), path)."
        ) from error

    foreign = (
        f"{source} holds no state dict of a ResNet with `stem` and `trunk` layers. "
        "Save it with torch.save(model.state_dict(), path)."
    )
    if (state := _state_in(state, source)) is None:
        raise FormatError(foreign)
    weights = {
        _WRAPPERS.sub("", str(name)): tensor.detach().to_dense().float().numpy()
        for name, tensor in state.items()
        if not str(name).endswith(".num_batches_tracked")
    }
    blocks = len({name.split(".")[1] for name in weights if name.startswith("trunk.")})
    try:
        architecture = architecture_named(f"resnet-{blocks}x{len(weights['stem.0.weight'])}")
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(foreign) from error
    return with_answers(Checkpoint(architecture, weights, source))


def _require_usual_size(path: Path, source: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > min(MOST_BYTES, MOST_GROWTH * path.stat().st_size):
            raise FormatError(
                f"{source} unpacks to {size(unpacked)}. The limit is {MOST_GROWTH} times its own "
                f"size, and {size(MOST_BYTES)}. Save its state dict alone, with torch.save."
            )


def _state_in(saved: object, source: str) -> dict[Any, Any] | None:
    if not isinstance(saved, dict) or _is_state(saved):
        return saved if isinstance(saved, dict) else None
    keys = [key for key, value in saved.items() if _is_state(value)]
    chosen = [key for key in keys if key in USUAL_KEYS] or keys
    if len(chosen) > 1:
        raise FormatError(
            f"{source} holds several networks: {', '.join(map(str, chosen))}. Save the one to "
            "play with torch.save(model.state_dict(), path)."
        )
    return saved[chosen[0]] if chosen else None


def _is_state(value: object) -> bool:
    if not isinstance(value, dict) or not all(map(torch.is_tensor, value.values())):
        return False
    return "stem.0.weight" in (_WRAPPERS.sub("", str(name)) for name in value)
