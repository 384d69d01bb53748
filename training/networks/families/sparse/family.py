"""The sparse families. They play on the CPU in 16 bits, whatever `--device` and `--int8` say."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from engine._native.networks import sparse_evaluator, twin_evaluator
from engine.search import Network
from training.networks.architecture import (
    Architecture,
    Layout,
    Shapes,
    Tensors,
    Tolerance,
    normal_weights,
)
from training.networks.families.sparse.shapes import sparse_shapes, twin_shapes

if TYPE_CHECKING:
    from torch import nn

MAX_WIDTH = 4096
SPREADS = {"by_square": 0.05, "skip": 0.02, "head": 0.1, "output": 0.1, "move_table": 0.02}
"""Standard deviations. Some 28 rows of `by_square` are summed, and must stay inside 0 to 1."""
INPUT_BIAS = 0.3


@dataclass(frozen=True)
class Sparse(Architecture):
    width: int

    family = "sparse"
    forms = f"sparse-N (N up to {MAX_WIDTH}), such as sparse-128"
    defaults: ClassVar = {"lr": 1e-2, "value_weight": 1.0}
    scales_with_data = True
    layout: ClassVar[Layout] = "sparse"
    threads = 1  # A step is too short to share out, and the decoder needs a core.
    tolerance = Tolerance(0.004, 0.05)  # It plays in 16-bit integers.
    definitions = "training/networks/families/sparse/module.py and engine/src/sparse"
    smallest = "sparse-32"

    @classmethod
    def named(cls, name: str) -> Self | None:
        found = re.fullmatch(f"{cls.family}-([1-9][0-9]{{0,5}})", name)
        return cls(int(found[1])) if found and int(found[1]) <= MAX_WIDTH else None

    @property
    def name(self) -> str:
        return f"{self.family}-{self.width}"

    def shapes(self) -> Shapes:
        return sparse_shapes(self.width)

    def untrained(self, seed: int) -> tuple[Self, Tensors]:
        return self, normal_weights(self.shapes(), _distribution, seed)

    def module(self, weights: Tensors) -> "nn.Module":
        from training.networks.families.sparse.module import SparseNetwork
        from training.networks.weights import with_weights

        return with_weights(SparseNetwork(self.width), weights)

    def evaluator(self, weights: Tensors) -> Network:
        return sparse_evaluator(_whole_tables(weights))

    def has_difference_decay(self, parameter: str) -> bool:
        return parameter.endswith(".difference")

    def simulations_per_second(self, device: str) -> float:
        return 120_000 * self._speed_against_128()

    def positions_per_second(self, device: str, cores: int) -> float:
        return 20_000 * self._speed_against_128()

    def _speed_against_128(self) -> float:
        """About half of the work does not depend on the width."""
        return 2 / (1 + self.width / 128)


@dataclass(frozen=True)
class Twin(Sparse):
    family = "twin"
    forms = f"twin-N (N up to {MAX_WIDTH}), such as twin-128"
    defaults: ClassVar = {"lr": 6e-3, "value_weight": 1.0, "value_clip": 0.05}
    layout = "twin"
    definitions = "training/networks/families/sparse/twin_module.py and engine/src/sparse"
    smallest = "twin-32"

    def shapes(self) -> Shapes:
        return twin_shapes(self.width)

    def untrained(self, seed: int) -> tuple[Self, Tensors]:
        _, weights = super().untrained(seed)
        for name in ("skip", "head", "output"):
            # The phases start alike, so that all want the same of the first layer.
            weights[name][1:] = weights[name][0]
        return self, weights

    def module(self, weights: Tensors) -> "nn.Module":
        from training.networks.families.sparse.twin_module import TwinNetwork
        from training.networks.weights import with_weights

        return with_weights(TwinNetwork(self.width), weights)

    def evaluator(self, weights: Tensors) -> Network:
        whole = _whole_tables(weights)
        on_squares = (
            (weights[f"{part}.difference"] + weights[f"{part}.by_kind"]).reshape(-1, self.width)
            for part in ("threats", "pawns")
        )
        whole["value_table"] = np.vstack([whole["value_table"], *on_squares, weights["situation"]])
        return twin_evaluator(whole)


def _distribution(name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    part = name.rpartition(".")[2]
    return (INPUT_BIAS if part == "bias" else 0.0), SPREADS.get(part, 0.0)


def _whole_tables(weights: Tensors) -> Tensors:
    """The engine takes one row for each input, where training has a placement's in three parts."""
    whole = dict(weights)
    for side in ("value", "policy"):
        difference, by_square, by_state, traits, whole[f"{side}_bias"] = (
            whole.pop(f"{side}_inputs.{part}")
            for part in ("difference", "by_square", "by_state", "traits", "bias")
        )
        placements = (difference + by_square + by_state).reshape(-1, traits.shape[1])
        whole[f"{side}_table"] = np.vstack([placements, traits])
    return whole
