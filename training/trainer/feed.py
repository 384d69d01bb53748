"""Batches, decoded by the engine on another thread while the network trains."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from training.data.dataset import Positions
from training.networks.architecture import architecture_named
from training.trainer.settings import Recipe

Batch = dict[str, torch.Tensor]

BATCHES_AHEAD = 8


def batches(
    positions: Positions, recipe: Recipe, device: torch.device, epoch: int = 0, start: int = 0
) -> Iterator[Batch]:
    """The rest of an epoch, from place `start` in its order."""
    sparse = architecture_named(recipe.network).family == "sparse"

    def decode(first: int) -> Batch:
        arrays = positions.batch(
            "sparse" if sparse else "planes",
            seed=recipe.seed,
            epoch=epoch,
            start=first,
            size=recipe.batch_size,
            children=sparse and recipe.line_values and recipe.value != "result",
        )
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if device.type == "cpu":
            return batch
        # From pinned memory, the copy to the GPU does not hold up the training thread.
        with torch.cuda.device(device):
            return {name: tensor.pin_memory() for name, tensor in batch.items()}

    def on_device(decoded: Future[Batch]) -> Batch:
        return {name: x.to(device, non_blocking=True) for name, x in decoded.result().items()}

    with ThreadPoolExecutor(1, "decoder") as decoder:
        ahead: deque[Future[Batch]] = deque()
        for first in range(start, len(positions), recipe.batch_size):
            ahead.append(decoder.submit(decode, first))
            if len(ahead) > BATCHES_AHEAD:
                yield on_device(ahead.popleft())
        while ahead:
            yield on_device(ahead.popleft())
