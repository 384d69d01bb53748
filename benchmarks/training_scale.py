"""The time to the first training step, and private memory, on a dataset and on a tenth of it.

    python benchmarks/training_scale.py [--positions 30000000] [--folder DIR]

Linux only. The datasets take 80 bytes a position; --folder keeps them for the next run.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from training.data.synthetic import synthesize

STEPS = 200


class Enough(Exception):
    pass


def measure(data: str) -> tuple[float, float]:
    """Seconds from loading torch to the end of the first step, and the peak private megabytes."""
    import torch  # noqa: F401

    began = time.monotonic()
    from training.trainer.learner import Learner
    from training.trainer.settings import TrainSettings
    from training.trainer.train import train

    learn, process, samples = Learner.learn, psutil.Process(), []

    def sampled(*arguments: Any) -> Any:
        metrics = learn(*arguments)
        # Pages of mapped files are left out: the kernel drops them whenever it needs the room.
        memory = process.memory_info()
        samples.append((time.monotonic() - began, (memory.rss - memory.shared) / 1e6))
        if len(samples) == STEPS:
            raise Enough
        return metrics

    with tempfile.TemporaryDirectory() as run, mock.patch.object(Learner, "learn", sampled):
        try:
            train(data, run, TrainSettings())
        except Enough:
            print(f"{Path(data).name}: {STEPS} steps in {samples[-1][0] - samples[0][0]:.1f} s")
    return samples[0][0], max(megabytes for _, megabytes in samples)


def evict(folder: Path) -> None:
    """Drop the dataset from the page cache, as on a machine that has just started."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--positions", type=int, default=30_000_000)
    parser.add_argument("--folder")
    arguments, memories = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for positions in (arguments.positions // 10, arguments.positions):
            data = Path(arguments.folder or scratch, str(positions))
            synthesize(str(data), positions)
            evict(data)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                seconds, megabytes = fresh.submit(measure, str(data)).result()
            memories.append(megabytes)
            print(f"  first step after {seconds:.1f} s (target: 10), {megabytes:.0f} MB private")
    print(f"memory grows {memories[1] / memories[0]:.2f} times (target: at most 1.5)")


if __name__ == "__main__":
    main()
