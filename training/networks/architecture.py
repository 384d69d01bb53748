"""What a family of networks implements. The class is the family, and an instance one network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.search import Network

if TYPE_CHECKING:
    from torch import nn

Layout = Literal["planes", "sparse", "twin"]
Shapes = dict[str, tuple[int, ...]]
Tensors = dict[str, NDArray[Any]]


class Tolerance(NamedTuple):
    """How far rounding may take play from torch: `least`, plus a `share` of the outputs' size."""

    least: float
    share: float


class Architecture(ABC):
    """A network without its weights. Import torch inside the methods that need it."""

    family: ClassVar[str]
    forms: ClassVar[str]
    """How its networks are named, for the message about a name that no family knows."""
    defaults: ClassVar[Mapping[str, float]]
    """For `lr`, `value_weight`, `batch_size` and `weight_decay`."""
    scales_with_data: ClassVar[bool] = False
    """Whether the batch size and the decays follow from the dataset's size instead."""
    layout: ClassVar[Layout] = "planes"
    """Of its batches. A module for `planes` maps [B, 19, 8, 8] to logits [B, 4672] and values [B].
    One for `sparse` has the methods of `SparseNetwork`, and for `twin` those of `TwinNetwork`."""
    threads: ClassVar[int | None] = None
    """torch's threads in training. None is every core."""
    tolerance: ClassVar[Tolerance] = Tolerance(0.0002, 0.002)
    definitions: ClassVar[str] = "its module and its evaluator"
    """Where the forward pass is written, for the message that training and play differ."""
    plays_through_torch_on_gpu: ClassVar[bool] = False
    smallest: ClassVar[str | None] = None
    """A tiny network, which a study trains to load the libraries before its clock starts."""
    draws_at_random: ClassVar[bool] = False
    """Whether its module may, as dropout does. Each step then seeds torch."""

    @classmethod
    @abstractmethod
    def named(cls, name: str) -> Self | None:
        """The network of that name, if it is of this family. This reads no file."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def shapes(self) -> Shapes:
        """Of every tensor that a checkpoint must hold."""

    @abstractmethod
    def untrained(self, seed: int) -> tuple[Self, Tensors]:
        """The network, and the weights that training starts from."""

    @abstractmethod
    def module(self, weights: Tensors) -> "nn.Module":
        """The network in torch."""

    @abstractmethod
    def evaluator(self, weights: Tensors) -> Network:
        """The network for the search, on the CPU. It is compared with the module at every load."""

    def accelerated(self, weights: Tensors, device: str, int8: bool) -> Network | None:
        """The network on a GPU or in 8 bits. None if `evaluator` serves for those too."""
        return None

    def definition(self) -> bytes:
        """What a checkpoint must hold, beside the name and the weights, to be played."""
        return b""

    def restored(self, definition: bytes) -> Self:
        """The network as `definition` describes it. This runs no code, and may raise ValueError."""
        return self

    def source_files(self) -> list[str]:
        """The user's files that define it."""
        return []

    @property
    def source_digest(self) -> str:
        """Of those files, as they were when it was made."""
        return ""

    def continued_as(self, name: str) -> Self | None:
        """The network that trains these weights on under `name`, with today's files, if any can."""
        return self if name == self.name else None

    def weight_count(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def has_difference_decay(self, parameter: str) -> bool:
        """Whether this parameter decays by `--difference-decay`, and not `--weight-decay`."""
        return False

    def simulations_per_second(self, device: str) -> float:
        """A rough forecast for one laptop core or one GPU. Expect it to be off by 2."""
        flops = 6e10 if device == "cpu" else 9e13
        # Each weight is multiplied and added on each of 64 squares.
        return flops / (128 * self.weight_count())

    def positions_per_second(self, device: str, cores: int) -> float:
        """The same for training, whose step costs three forward passes."""
        return self.simulations_per_second(device) / 3 * (cores / 2 if device == "cpu" else 1)


def normal_weights(
    shapes: Shapes, distribution: Callable[[str, tuple[int, ...]], tuple[float, float]], seed: int
) -> Tensors:
    """Random weights. `distribution` gives each tensor's mean and standard deviation."""
    random, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        mean, spread = distribution(name, shape)
        weights[name] = mean + spread * random.standard_normal(shape, np.float32)
    return weights
