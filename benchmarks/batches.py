"""Reading a large dataset: the time to its first batch, and the rate of decoding.

    python benchmarks/batches.py [--positions 30000000] [--keep FOLDER]

`--keep` leaves the synthetic dataset there, for other benchmarks to train on.
"""

import argparse
import tempfile
import time
from itertools import islice

import torch

from engine._native.arena import usable_cores
from training.data.dataset import Dataset
from training.data.synthetic import synthesize
from training.trainer.feed import MOST_DECODERS, batches
from training.trainer.settings import TrainSettings, complete_recipe

BATCH = 1024
STEPS = 200


def measure(location: str) -> None:
    began = time.monotonic()
    training, _ = Dataset(location).split(0.02)
    training.batch("sparse", seed=0, epoch=0, start=0, size=BATCH)
    print(f"opened, split and first batch: {time.monotonic() - began:.3f} s")
    for epoch, (layout, children) in enumerate(
        [("twin", True), ("sparse", True), ("sparse", False), ("planes", False)]
    ):
        began, rows = time.process_time(), 0
        for step in range(STEPS):
            batch = training.batch(
                layout, seed=1, epoch=epoch, start=step * BATCH, size=BATCH, children=children
            )
            rows += len(batch["results"])
        name = layout + " with children" * children
        print(f"{name}: {rows / (time.process_time() - began):,.0f} positions a CPU second")


def measure_feed(location: str) -> None:
    """What a GPU would be fed, by each number of decoders that this machine has cores for."""
    dataset = Dataset(location)
    for network in ("twin-128", "sparse-128"):
        recipe = complete_recipe(TrainSettings(batch_size=BATCH), network, dataset)
        for decoders in range(1, min(usable_cores(), MOST_DECODERS) + 1):
            feed = batches(dataset.split(0)[0], recipe, torch.device("cpu"), decoders=decoders)
            next(feed)
            began = time.monotonic()
            rows = sum(len(batch["results"]) for batch in islice(feed, STEPS * decoders))
            rate = rows / (time.monotonic() - began)
            print(f"{network}, {decoders} decoding: {rate:,.0f} positions/s")
            feed.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--positions", type=int, default=30_000_000)
    parser.add_argument("--keep", metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        dataset = synthesize(arguments.keep or folder, arguments.positions)
        seconds = dataset.manifest.parts[0].seconds
        print(f"{dataset.positions:,} positions, {dataset.bytes / 1e9:.2f} GB, in {seconds:.0f} s")
        measure(dataset.store.location)
        measure_feed(dataset.store.location)


if __name__ == "__main__":
    main()
