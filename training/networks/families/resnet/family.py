"""The ResNet family. It plays through onnxruntime on the CPU, and through torch on a GPU."""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Self

from delegate.runtime.errors import InputError
from engine.search import Network
from training.networks.architecture import Architecture, Shapes, Tensors, normal_weights
from training.networks.families.resnet.shapes import shapes

if TYPE_CHECKING:
    from training.networks.families.resnet.module import ResNet

MAX_BLOCKS, MAX_FILTERS = 128, 1024


@dataclass(frozen=True)
class Residual(Architecture):
    blocks: int
    filters: int

    family = "resnet"
    forms = f"resnet-BxF (up to {MAX_BLOCKS}x{MAX_FILTERS}), such as resnet-10x128"
    defaults: ClassVar = {"batch_size": 256, "lr": 2e-3, "weight_decay": 0.05, "value_weight": 4.0}
    definitions = "module.py and graph.py of training/networks/families/resnet"
    plays_through_torch_on_gpu = True
    smallest = "resnet-1x4"

    @classmethod
    def named(cls, name: str) -> Self | None:
        if not (found := re.fullmatch("resnet-([1-9][0-9]{0,5})x([1-9][0-9]{0,5})", name)):
            return None
        blocks, filters = map(int, found.groups())
        return cls(blocks, filters) if blocks <= MAX_BLOCKS and filters <= MAX_FILTERS else None

    @property
    def name(self) -> str:
        return f"resnet-{self.blocks}x{self.filters}"

    def shapes(self) -> Shapes:
        return shapes(self.blocks, self.filters)

    def untrained(self, seed: int) -> tuple[Self, Tensors]:
        return self, normal_weights(self.shapes(), _distribution, seed)

    def module(self, weights: Tensors) -> "ResNet":
        import torch

        from training.networks.families.resnet.module import ResNet
        from training.networks.weights import with_weights

        module = ResNet(self.blocks, self.filters).to(memory_format=torch.channels_last)
        return with_weights(module, weights)

    def evaluator(self, weights: Tensors) -> Network:
        from training.networks.cpu import CpuForward, open_session
        from training.networks.families.resnet.graph import onnx_model

        return partial(CpuForward, open_session(onnx_model(self.blocks, weights)))

    def accelerated(self, weights: Tensors, device: str, int8: bool) -> Network:
        if device == "cpu":
            from training.networks.cpu import CpuForward
            from training.networks.families.resnet.int8 import int8_session

            return partial(CpuForward, int8_session(self.blocks, weights))
        if int8:
            raise InputError("int8 is for the CPU: a GPU runs in half precision. Leave out --int8.")
        from training.networks.cuda import in_half_precision

        module = self.module(weights)
        module.fold_normalisations()
        return in_half_precision(module, device)


def _distribution(name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    if name.endswith(("bias", "running_mean")):
        return 0.0, 0.0
    if name.endswith(".bn2.weight"):
        # A block's last normalisation starts small, so that a deep trunk starts near the identity.
        return 0.2, 0.0
    if len(shape) == 1:
        return 1.0, 0.0
    return 0.0, 1 / math.sqrt(3 * math.prod(shape[1:]))
