"""An epoch's batches from an S3 server on loopback, through a cache too small for the dataset.

    python benchmarks/bucket.py [--positions 2000000]

The server is moto, on the same cores, so the times say little about a real bucket. The bytes do.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from delegate.runtime.store import Store
from training.data.dataset import Dataset
from training.data.synthetic import synthesize

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from s3 import serving

BATCH = 1024


def epoch(location: str, first_batch=lambda: None) -> str:
    began = time.monotonic()
    training, _ = Dataset(location).split(0.02)
    for start in range(0, len(training), BATCH):
        training.batch("sparse", seed=0, epoch=0, start=start, size=BATCH)
        if not start:
            waited = time.monotonic() - began
            first_batch()
    rate = len(training) / (time.monotonic() - began)
    return f"first batch after {waited:.2f} s, then {rate:,.0f} positions a second"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--positions", type=int, default=2_000_000)
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        bucket = server.bucket()
        dataset = synthesize(f"{folder}/data", parser.parse_args().positions)
        bound = dataset.bytes / 4
        os.environ.update(
            bucket.environment, XDG_CACHE_HOME=folder, DELEGATE_CACHE_GB=str(bound / 1e9)
        )
        for key in dataset.store.keys():  # noqa: SIM118
            Store(bucket.url).upload(key, dataset.store.local(key))
        print(f"{dataset.positions:,} positions, {dataset.bytes / 1e6:.0f} MB")
        print(f"folder: {epoch(dataset.store.location)}")
        bucket.downloaded, early = 0, []
        print(f"bucket: {epoch(bucket.url, lambda: early.append(bucket.downloaded))}")
        cached = sum(path.stat().st_size for path in Path(folder, "delegate", "copies").iterdir())
        print(f"fetched by the first batch: {early[0] / 1e6:.0f} MB (its window takes 19)")
        print(f"fetched in the epoch: {bucket.downloaded / dataset.bytes:.2f} datasets (target: 1)")
        print(f"cache: {cached / 1e6:.0f} MB (target: at most {bound / 1e6:.0f})")


if __name__ == "__main__":
    main()
