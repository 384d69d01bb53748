"""The checkpoint: one safetensors file that says what it is, and is read without torch."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.stored import Format
from training.networks.architecture import Architecture, Tensors
from training.networks.registry import architecture_named

FORMAT = Format(3, key="version")
METADATA_KEY = "delegate"
OPTIMIZER = "optimizer/"
DEFINITION = "definition/"
BYTES_PER_WEIGHT = 12
"""A float32, and AdamW's two moments of it."""


class DamagedError(FormatError):
    """The file is not as it was written, so an earlier checkpoint may stand in for it."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    architecture: Architecture
    weights: Tensors = field(repr=False)
    source: str
    """Where it came from, for messages."""
    step: int | None = None
    epoch: float | None = None
    """Passes over the data, with a fraction in mid-epoch."""
    positions: int | None = None
    """Positions trained on, counting each again in every epoch."""
    training: dict[str, Any] = field(default_factory=dict, repr=False)
    """The run's settings, and what else the trainer needs to go on, as JSON values."""
    optimizer: Tensors = field(default_factory=dict, repr=False)
    answers: dict[str, Any] = field(default_factory=dict, repr=False)
    """What torch computed from these weights as they were saved. See `parity.py`."""

    def __post_init__(self) -> None:
        expected = self.architecture.shapes()
        for name in sorted(expected.keys() | self.weights.keys()):
            if problem := _problem(self.weights.get(name), expected.get(name)):
                raise FormatError(
                    f"{self.source} is not a usable {self.architecture.name}: {name} {problem}. "
                    "Name another checkpoint."
                )

    @cached_property
    def digest(self) -> str:
        """The identity of the weights, whatever file holds them."""
        return _sha256(self.architecture.source_digest, self.weights)

    def to_bytes(self) -> bytes:
        description = {
            "version": FORMAT.version,
            "network": self.architecture.name,
            "step": self.step,
            "epoch": self.epoch,
            "positions": self.positions,
            "training": self.training,
            "answers": self.answers,
        }
        tensors = self.weights | {OPTIMIZER + name: x for name, x in self.optimizer.items()}
        if definition := self.architecture.definition():
            tensors[DEFINITION] = np.frombuffer(definition, np.uint8)
        tensors = {name: np.asarray(x, order="C") for name, x in tensors.items()}
        description["sha256"] = _sha256(json.dumps(description), tensors)
        return safetensors.numpy.save(tensors, {METADATA_KEY: json.dumps(description)})


def read_checkpoint(path: Path, source: str) -> Checkpoint:
    def damaged(cause: object) -> DamagedError:
        return DamagedError(
            f"{source} is damaged, or is not a checkpoint ({cause}). Name another checkpoint."
        )

    try:
        with safetensors.safe_open(path, "np") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
            if text is None:
                raise damaged("it has no description")
            description = FORMAT.read(text, source)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if description.pop("sha256") != _sha256(json.dumps(description), tensors):
            raise damaged("its checksum is wrong")
        optimizer = [name for name in tensors if name.startswith(OPTIMIZER)]
        architecture = architecture_named(description["network"])
        architecture = architecture.restored(bytes(tensors.pop(DEFINITION, b"")))
        if description["version"] == 1 and architecture.family == "sparse":
            raise FormatError(
                f"{source} is a sparse network of version 1, which had other inputs than today's. "
                "Train it again."
            )
        return Checkpoint(
            architecture,
            optimizer={name.removeprefix(OPTIMIZER): tensors.pop(name) for name in optimizer},
            weights=tensors,
            source=source,
            answers=description.get("answers", {}),
            **{key: description[key] for key in ("step", "epoch", "positions", "training")},
        )
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error}. Check the path.") from error
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged(error) from error


def _problem(tensor: NDArray[np.float32] | None, shape: tuple[int, ...] | None) -> str | None:
    if tensor is None:
        return "is missing"
    if shape is None:
        return "does not belong in it"
    if tensor.shape != shape or tensor.dtype != np.float32:
        return f"is {tensor.dtype} {tensor.shape}, not float32 {shape}"
    return None if np.isfinite(tensor).all() else "holds numbers that are not finite"


def _sha256(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(np.ascontiguousarray(tensor).data)
    return digest.hexdigest()
