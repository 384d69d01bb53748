"""The trainer's speed on one thread, and how long it waits for data.

    python benchmarks/training_speed.py [DATASET]

Without a dataset, random games stand in. Each figure is that of a run's second epoch.
"""

import argparse
import tempfile
from unittest import mock

from training.data.dataset import Dataset
from training.data.synthetic import synthesize
from training.trainer.settings import TrainSettings
from training.trainer.state import Epoch
from training.trainer.train import train

POSITIONS = 150_000
PROTOTYPE_VALUE_ROWS, PROTOTYPE_POLICY_ROWS = 154_000, 57_000
"""Rows a second of the prototype, which trained its two networks apart, on one core each."""


def second_epoch(data: str, network: str, positions: int) -> Epoch:
    settings = TrainSettings(network=network, epochs=2, max_positions=positions, threads=1)
    with tempfile.TemporaryDirectory() as run:
        return train(data, run, settings).last_epoch


def value_rows_a_position(data: str) -> float:
    positions, _ = Dataset(data).split(0)
    scores = positions.batch("planes", seed=0, epoch=0, start=0, size=5_000)["scores"]
    return float(1 + (scores > float("-inf")).sum() / len(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?")
    with tempfile.TemporaryDirectory() as scratch:
        data = parser.parse_args().dataset or str(synthesize(scratch, POSITIONS).store)
        rows = value_rows_a_position(data)
        sparse = second_epoch(data, "sparse-128", POSITIONS)
        with mock.patch("training.networks.rows._suits_kernels", return_value=False):
            plain = second_epoch(data, "sparse-128", POSITIONS // 10)
        resnet = second_epoch(data, "resnet-5x64", 1_536)

    target = 1 / (rows / PROTOTYPE_VALUE_ROWS + 1 / PROTOTYPE_POLICY_ROWS)
    print(f"A position is one policy row and {rows:.1f} value rows.")
    print(f"At the prototype's rates, one core trains {target:,.0f} positions/s: the target.")
    for name, epoch in (("sparse-128", sparse), ("in plain torch", plain), ("resnet-5x64", resnet)):
        print(
            f"{name:15} {epoch.positions_per_s:8,.0f} positions/s, "
            f"waiting for data {epoch.data_wait_share:.1%} of the time (target: under 5%)"
        )


if __name__ == "__main__":
    main()
