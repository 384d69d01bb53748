"""A network's losses on a dataset that it has not seen, by one measure for all families."""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from delegate.runtime.errors import InputError
from engine._native.networks import MOVES, move_indices
from engine.rules import Game
from training.data.dataset import Dataset
from training.data.seen import size_of, unseen
from training.networks.devices import explaining_failures, require_device
from training.networks.modules import module_of, require_as_trained
from training.networks.runs import open_checkpoint
from training.trainer.feed import batches
from training.trainer.holdout import CURE, history_of, note_left_out
from training.trainer.losses import METRICS
from training.trainer.objective import Objective
from training.trainer.settings import TrainSettings, complete_recipe

MOST_LEFT_OUT = 0.02
"""Networks that have seen different parts of a dataset would be compared on different games."""

_PIECES = np.array([*"PNBRQKpnbrqk"])


@torch.no_grad()
@explaining_failures("Set the device to cpu")
def assess(player: str, data: str, settings: TrainSettings) -> dict[str, float]:
    """The means of `METRICS`, against the targets that `settings` describe."""
    checkpoint, dataset = open_checkpoint(player), Dataset(data)
    require_as_trained(checkpoint)
    everything, _ = dataset.sides(0)
    kept, reasons = unseen(dataset, everything, history_of(checkpoint, [dataset]), [dataset])
    if (share := 1 - size_of(kept) / dataset.positions) > MOST_LEFT_OUT:
        raise InputError(
            f"{player} was trained on {share:.0%} of {data}, or may have been: "
            f"{'; '.join(reasons)}. {CURE}"
        )
    note_left_out(dataset.positions, kept, reasons)

    # Line values are for sparse networks alone, and all families must get the same measure.
    settings = settings.model_copy(update={"line_values": False, "value_weight": 1})
    recipe = complete_recipe(settings, checkpoint.architecture.name, dataset)
    device, positions = require_device(settings.device), dataset.select(kept)
    module = module_of(checkpoint).to(device).eval()
    objective = Objective(checkpoint.architecture, module, recipe)
    means = dict.fromkeys(METRICS, 0.0)
    for batch in batches(positions, recipe, device):
        if "planes" in batch:
            batch["legal"] = _legal_moves(batch["planes"])
        _, metrics = objective(batch)
        for name, mean in zip(METRICS, metrics.tolist(), strict=True):
            means[name] += mean * len(batch["scores"]) / len(positions)
    return means


def _legal_moves(planes: Tensor) -> Tensor:
    """A mask [B, 4672]. The search, like a sparse network, considers only the legal moves."""
    legal = np.zeros((len(planes), MOVES), bool)
    for row, board in zip(legal, planes.cpu().numpy(), strict=True):
        row[move_indices(Game(_fen(board)))] = True
    return torch.from_numpy(legal).to(planes.device)


def _fen(planes: NDArray[np.float32]) -> str:
    pieces = np.where(planes[:12].any(0), _PIECES[planes[:12].argmax(0)], "1")
    ranks = "/".join(map("".join, pieces[::-1].tolist()))
    placement = re.sub("1+", lambda empty: str(len(empty[0])), ranks)
    rights = "".join(right for right, held in zip("KQkq", planes[13:17, 0, 0], strict=True) if held)
    passed = "".join(f"{'abcdefgh'[file]}{rank + 1}" for rank, file in np.argwhere(planes[17]))
    return f"{placement} {'w' if planes[12, 0, 0] else 'b'} {rights or '-'} {passed or '-'} 0 1"
