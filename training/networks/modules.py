"""Between checkpoints and torch: modules, their answers, and the device that they run on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import nn

from delegate.runtime.errors import InputError, SetupError
from engine._native.networks import board_planes, move_indices, move_rows, sparse_inputs, twin_rows
from engine.rules import Game
from training.networks import parity
from training.networks.checkpoint import Checkpoint
from training.networks.families.sparse.module import SparseNetwork
from training.networks.families.sparse.twin_module import TwinNetwork


def module_of(checkpoint: Checkpoint) -> nn.Module:
    return checkpoint.architecture.module(checkpoint.weights)


def with_answers(checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint, with what its module computes, for the engine to be compared with."""
    answers = parity.recorded(checkpoint, _by_torch(checkpoint, parity.POSITIONS))
    return replace(checkpoint, answers=answers)


def require_as_trained(checkpoint: Checkpoint) -> None:
    """Refuse weights that were trained in another module than today's."""
    if fens := parity.questions(checkpoint):
        parity.require_same(checkpoint, _by_torch(checkpoint, fens), "torch's module")


@torch.no_grad()
def _by_torch(checkpoint: Checkpoint, fens: Sequence[str]) -> list[parity.Outputs]:
    module, games = module_of(checkpoint).eval(), [Game(fen) for fen in fens]
    if (layout := checkpoint.architecture.layout) != "planes":
        inputs = _numbers([sparse_inputs(game) for game in games])
        if layout == "twin":
            views, phases, rows = zip(*map(twin_rows, games), strict=True)
            values = cast(TwinNetwork, module).value(_numbers(views), _numbers(phases))
        else:
            rows = tuple(map(move_rows, games))
            values = cast(SparseNetwork, module).value(inputs)
        moves = nn.utils.rnn.pad_sequence(
            [*map(_numbers, rows)], batch_first=True, padding_value=-1
        )
        policy = cast(SparseNetwork, module).policy(inputs, moves)
        legal = [list(range(len(own))) for own in rows]
    else:
        policy, values = module(torch.from_numpy(np.stack([board_planes(g) for g in games])))
        legal = [move_indices(game) for game in games]
    answers = zip(values.tolist(), policy.numpy(), legal, strict=True)
    return [parity.Outputs(value, logits[places]) for value, logits, places in answers]


def _numbers(rows: Sequence[object]) -> torch.Tensor:
    return torch.tensor(rows, dtype=torch.int16)


def require_device(name: str) -> torch.device:
    """The device, or an error at once: nothing falls back to the CPU."""
    if name == "cpu":
        return torch.device(name)
    kind, colon, number = name.partition(":")
    if kind != "cuda" or (colon and not number.isdecimal()):
        raise InputError(f"{name!r:.40} is not a device. Name cpu, cuda or cuda:N.")
    index, found = int(number or 0), torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= found:
        cause = f"torch finds {found} GPUs" if torch.version.cuda else "this torch has no CUDA"
        raise SetupError(
            f"The device {name} was asked for, but {cause}. Check the driver with nvidia-smi and "
            "install a CUDA build of torch, or set the device to cpu."
        )
    return torch.device(kind, index)
