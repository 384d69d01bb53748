"""Batches, decoded by the engine on other threads while the network trains."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from engine._native.arena import usable_cores
from engine._native.data import Windows
from training.data.positions import Positions
from training.networks.registry import architecture_named
from training.trainer.ranks import ALONE, Ranks
from training.trainer.settings import Recipe

Batch = dict[str, torch.Tensor]

BATCHES_AHEAD = 8
MOST_DECODERS = 12


def batches(
    positions: Positions,
    recipe: Recipe,
    device: torch.device,
    epoch: int = 0,
    start: int = 0,
    ranks: Ranks = ALONE,
    decoders: int | None = None,
) -> Generator[Batch]:
    """The rest of an epoch, from place `start` in its order.

    With several ranks, each batch is this one's rows, and its `share` says what part they are.
    """
    layout = architecture_named(recipe.network).layout
    decoders = decoders or _decoders_for(device, ranks)

    def submit(first: int) -> Future[Batch]:
        size = min(recipe.batch_size, len(positions) - first)
        # A rank without a share still takes the step, with a row that counts for nothing.
        rows = ranks.share(size) or range(1)
        place = {"epoch": epoch, "start": first + rows.start, "size": len(rows)}
        windows = fetcher.submit(positions.windows_for, seed=recipe.seed, **place)
        return decoder.submit(decode, windows, place, size)

    def decode(windows: Future[Windows], place: dict[str, int], size: int) -> Batch:
        children = layout != "planes" and recipe.line_values and recipe.value != "result"
        arrays = windows.result().batch(layout, children=children, **place)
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

    fetcher, decoder = ThreadPoolExecutor(1, "windows"), ThreadPoolExecutor(decoders, "decoder")
    try:
        ahead: deque[Future[Batch]] = deque()
        for first in range(start, len(positions), recipe.batch_size):
            ahead.append(submit(first))
            if len(ahead) >= BATCHES_AHEAD + decoders:
                yield on_device(ahead.popleft())
        while ahead:
            yield on_device(ahead.popleft())
    finally:
        # The first `rest` frees a thread that waits for a download. The second cancels the
        # downloads that it started meanwhile.
        for threads in (decoder, fetcher):
            threads.shutdown(wait=False, cancel_futures=True)
        positions.rest()
        for threads in (decoder, fetcher):
            threads.shutdown()
        positions.rest()


def _decoders_for(device: torch.device, ranks: Ranks) -> int:
    """One keeps up with a CPU. A GPU gets its share of the cores, less the one that drives it."""
    if device.type == "cpu":
        return 1
    return max(
        min(usable_cores() // min(ranks.count, torch.cuda.device_count()) - 1, MOST_DECODERS), 1
    )
