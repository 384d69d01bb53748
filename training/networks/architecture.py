"""A network's name, and the shape of every tensor that the name implies."""

import math
import re
from dataclasses import dataclass
from typing import ClassVar, Literal

from engine._native.networks import HEAD, INPUTS, MOVE_ROWS, MOVES, PLACEMENTS, PLANES

Shapes = dict[str, tuple[int, ...]]

POLICY_WIDTH = 32
STATES, PIECES, SQUARES = PLACEMENTS // (12 * 64), 12, 64
"""A placement is a piece on a square, in one of four states of attack and defence."""
TRAIT_ROWS = INPUTS - PLACEMENTS

MAX_WIDTH, MAX_BLOCKS, MAX_FILTERS = 4096, 128, 1024


@dataclass(frozen=True)
class Sparse:
    width: int
    family: ClassVar[Literal["sparse"]] = "sparse"

    @property
    def name(self) -> str:
        return f"sparse-{self.width}"

    def shapes(self) -> Shapes:
        shapes: Shapes = {}
        for layer, width in (("value_inputs", self.width), ("policy_inputs", POLICY_WIDTH)):
            shapes[f"{layer}.by_square"] = (1, PIECES, SQUARES, width)
            shapes[f"{layer}.by_state"] = (STATES, PIECES, 1, width)
            shapes[f"{layer}.difference"] = (STATES, PIECES, SQUARES, width)
            shapes[f"{layer}.traits"] = (TRAIT_ROWS, width)
            shapes[f"{layer}.bias"] = (width,)
        return shapes | {
            "skip": (self.width,),
            "head": (self.width, HEAD),
            "head_bias": (HEAD,),
            "output": (HEAD,),
            "move_table": (MOVE_ROWS, POLICY_WIDTH),
        }


@dataclass(frozen=True)
class Residual:
    blocks: int
    filters: int
    family: ClassVar[Literal["resnet"]] = "resnet"

    @property
    def name(self) -> str:
        return f"resnet-{self.blocks}x{self.filters}"

    def normalised_convolutions(self) -> dict[str, str]:
        """Each convolution that a batch normalisation follows, and the name of that."""
        trunk = {
            f"trunk.{block}.conv{n}": f"trunk.{block}.bn{n}"
            for block in range(self.blocks)
            for n in (1, 2)
        }
        return {"stem.0": "stem.1", **trunk, "value_conv": "value_bn"}

    def shapes(self) -> Shapes:
        filters = self.filters
        ends = {"stem.0": (filters, PLANES, 3, 3), "value_conv": (1, filters, 1, 1)}
        shapes: Shapes = {}
        for convolution, norm in self.normalised_convolutions().items():
            shape = shapes[f"{convolution}.weight"] = ends.get(
                convolution, (filters, filters, 3, 3)
            )
            for part in ("weight", "bias", "running_mean", "running_var"):
                shapes[f"{norm}.{part}"] = shape[:1]
        return shapes | {
            "policy_conv.weight": (MOVES // SQUARES, filters, 1, 1),
            "policy_conv.bias": (MOVES // SQUARES,),
            "value_fc1.weight": (SQUARES, SQUARES),
            "value_fc1.bias": (SQUARES,),
            "value_fc2.weight": (1, SQUARES),
            "value_fc2.bias": (1,),
        }


Architecture = Sparse | Residual


def architecture_named(name: str) -> Architecture:
    """Raises ValueError, which a setting reports under its own key."""
    number = "([1-9][0-9]{0,5})"
    if (found := re.fullmatch(f"sparse-{number}", name)) and int(found[1]) <= MAX_WIDTH:
        return Sparse(int(found[1]))
    if found := re.fullmatch(f"resnet-{number}x{number}", name):
        blocks, filters = map(int, found.groups())
        if blocks <= MAX_BLOCKS and filters <= MAX_FILTERS:
            return Residual(blocks, filters)
    raise ValueError(
        f"{name!r:.60} is not a network. Name sparse-N (N up to {MAX_WIDTH}), such as sparse-128, "
        f"or resnet-BxF (up to {MAX_BLOCKS}x{MAX_FILTERS}), such as resnet-10x128."
    )


def weight_count(architecture: Architecture) -> int:
    return sum(map(math.prod, architecture.shapes().values()))
