"""Copying weights between a torch module and the arrays of a checkpoint."""

from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

from training.networks.architecture import Tensors

M = TypeVar("M", bound=nn.Module)


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Every parameter and buffer. A tied one is listed once, under its first name."""
    return dict(module.named_parameters()) | dict(module.named_buffers())


def weights_of(module: nn.Module, names: Iterable[str]) -> Tensors:
    """A copy of the named tensors."""
    tensors = tensors_of(module)
    return {name: tensors[name].detach().float().cpu().numpy().copy() for name in names}


def with_weights(module: M, weights: Tensors) -> M:
    """`module`, after `weights` have been copied into it."""
    tensors = tensors_of(module)
    with torch.no_grad():
        for name, array in weights.items():
            tensors[name].copy_(torch.tensor(array))
    return module
