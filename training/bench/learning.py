"""The whole trainer against its bare step, on a batch that is already on the device."""

import time
from contextlib import closing
from tempfile import TemporaryDirectory

from training.data.dataset import Dataset
from training.networks.devices import require_device
from training.networks.registry import architecture_named
from training.networks.untrained import untrained
from training.trainer.feed import batches
from training.trainer.learner import Learner
from training.trainer.process import tuned_torch
from training.trainer.settings import TrainSettings, complete_recipe
from training.trainer.train import train


def rates(
    dataset: Dataset, network: str, device: str, compile: bool, seconds: float
) -> tuple[float, float]:
    """Positions a second of the trainer, and of the bare step, each over so many `seconds`."""
    settings = TrainSettings(network=network, device=device, compile=compile, validation_share=0)
    recipe, place = complete_recipe(settings, network, dataset), require_device(device)
    with tuned_torch(architecture_named(network).threads):
        learner = Learner(untrained(network), recipe, place, compile)
        with closing(batches(dataset.split(0)[0], recipe, place)) as feed:
            batch = next(feed)
        for _ in range(3):
            learner.learn(batch, 0).tolist()
        steps, began = 0, time.monotonic()
        while not steps or time.monotonic() - began < seconds:
            metrics = learner.learn(batch, recipe.lr / 10)
            steps += 1
        metrics.tolist()  # Waits for the device.
        bare = steps * recipe.batch_size / (time.monotonic() - began)
    del learner

    # Whole batches, since a short one would not go through the compiled code.
    most = min(steps, dataset.positions // recipe.batch_size) * recipe.batch_size
    once = settings.model_copy(update={"epochs": 1, "max_positions": most})
    with TemporaryDirectory(prefix="delegate-bench-") as folder:
        return train(dataset.store.location, folder, once).last_epoch.positions_per_s, bare
