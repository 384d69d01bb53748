"""Batches, decoded by the engine on another thread while the network trains."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from training.data.positions import Positions
from training.networks.registry import architecture_named
from training.trainer.ranks import ALONE, Ranks
from training.trainer.settings import Recipe

Batch = dict[str, torch.Tensor]

BATCHES_AHEAD = 8


def batches(
    positions: Positions,
    recipe: Recipe,
    device: torch.device,
    epoch: int = 0,
    start: int = 0,
    ranks: Ranks = ALONE,
) -> Generator[Batch]:
    """The rest of an epoch, from place `start` in its order.

    With several ranks, each batch is this one's rows, and its `share` says what part they are.
    """
    layout = architecture_named(recipe.network).layout

    def decode(first: int) -> Batch:
        size = min(recipe.batch_size, len(positions) - first)
        # A rank without a share still takes the step, with a row that counts for nothing.
        rows = ranks.share(size) or range(1)
        arrays = positions.batch(
            layout,
            seed=recipe.seed,
            epoch=epoch,
            start=first + rows.start,
            size=len(rows),
            children=layout != "planes" and recipe.line_values and recipe.value != "result",
        )
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if ranks.count > 1:
            batch["share"] = torch.tensor(len(ranks.share(size)) / size)
        if device.type == "cpu":
            return batch
        # From pinned memory, the copy to the GPU does not hold up the training thread.
        with torch.cuda.device(device):
            return {name: tensor.pin_memory() for name, tensor in batch.items()}

    def on_device(decoded: Future[Batch]) -> Batch:
        return {name: x.to(device, non_blocking=True) for name, x in decoded.result().items()}

    decoder = ThreadPoolExecutor(1, "decoder")
    try:
        ahead: deque[Future[Batch]] = deque()
        for first in range(start, len(positions), recipe.batch_size):
            ahead.append(decoder.submit(decode, first))
            if len(ahead) > BATCHES_AHEAD:
                yield on_device(ahead.popleft())
        while ahead:
            yield on_device(ahead.popleft())
    finally:
        # The first `rest` frees a decoder that waits for a download. The second cancels the
        # downloads that it started meanwhile.
        decoder.shutdown(wait=False, cancel_futures=True)
        positions.rest()
        decoder.shutdown()
        positions.rest()
