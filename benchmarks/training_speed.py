"""The trainer's speed on one thread, and how long it waits for data.

    python benchmarks/training_speed.py [DATASET]

Without a dataset, random games stand in. Each figure is that of a run's second epoch. CPU time
also counts the decoder's thread, validation and a checkpoint.
"""

import argparse
import tempfile
import time
from unittest import mock

from training.data.dataset import Dataset
from training.data.synthetic import synthesize
from training.trainer.settings import TrainSettings
from training.trainer.train import train

POSITIONS = 150_000
PROTOTYPE_VALUE_ROWS, PROTOTYPE_POLICY_ROWS = 154_000, 57_000
"""Rows a second of the prototype, which trained its two networks apart, on one core each."""


def second_epoch(data: str, network: str, positions: int) -> str:
    settings = TrainSettings(network=network, epochs=2, max_positions=positions, threads=1)
    ends: list[float] = []
    clocked = mock.patch(
        "training.trainer.reports.write_history", lambda *_: ends.append(time.process_time())
    )
    with tempfile.TemporaryDirectory() as run, clocked:
        epoch = train(data, run, settings).last_epoch
    return (
        f"{epoch.positions_per_s:7,.0f} positions/s, "
        f"{epoch.positions / 2 / (ends[1] - ends[0]):7,.0f} a CPU second, "
        f"{epoch.data_wait_share:.1%} waiting for data"
    )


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
        with mock.patch(
            "training.networks.families.sparse.rows._suits_kernels", return_value=False
        ):
            plain = second_epoch(data, "sparse-128", POSITIONS // 10)
        resnet = second_epoch(data, "resnet-5x64", 2_048)

    target = 1 / (rows / PROTOTYPE_VALUE_ROWS + 1 / PROTOTYPE_POLICY_ROWS)
    print(f"A position is one policy row and {rows:.1f} value rows.")
    print(f"At the prototype's rates, one core trains {target:,.0f} positions/s: the target.")
    print("The wait for data must be under 5%.")
    print(f"sparse-128     {sparse}\nin plain torch {plain}\nresnet-5x64    {resnet}")


if __name__ == "__main__":
    main()
