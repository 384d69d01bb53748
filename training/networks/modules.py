"""Between checkpoints and torch: modules, and their answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import nn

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
