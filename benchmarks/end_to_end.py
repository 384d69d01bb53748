"""From nothing to a rated network: 15 minutes of labelling and training, then 300 games.

    python benchmarks/end_to_end.py FOLDER

Run it on two cores (`taskset -c 0,1`). Every stage continues if it is run again.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

LABEL_MINUTES, TRAIN_MINUTES = 12, 2.8
TARGET = 1800
GAMES, GAMES_ON_NEIGHBOUR = 300, 100


def delegate(*arguments: object) -> Any:
    command = [sys.executable, "-m", "delegate", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def timed(*arguments: object) -> None:
    """On a shared machine, the cores that a stage really had say more than its minutes."""
    before, started = os.times(), time.monotonic()
    delegate(*arguments)
    after, wall = os.times(), time.monotonic() - started
    cpu = sum(after[2:4]) - sum(before[2:4])
    print(f"{arguments[0]}: {wall / 60:.1f} minutes on {cpu / wall:.2f} cores", flush=True)


def rated(folder: Path, rung: int, games: int) -> Any:
    pgn = folder / f"rung-{rung}.pgn"
    rating = delegate("rate", folder / "run", "--rung", rung, "--games", games, "--pgn", pgn)
    (anchor,) = rating["anchors"]
    low, high = rating["interval"]
    print(
        f"rung {rung}, at {anchor['place']:.0f}: +{anchor['wins']} ={anchor['draws']} "
        f"-{anchor['losses']}, rating {rating['elo']:.0f} [{low:.0f}, {high:.0f}]",
        flush=True,
    )
    return rating


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    timed("data", "label", folder / "data", "--minutes", LABEL_MINUTES)
    timed("train", folder / "data", "--out", folder / "run", "--minutes", TRAIN_MINUTES)
    origin = rated(folder, 1800, GAMES)
    print(f"target {TARGET}: {'met' if origin['elo'] >= TARGET else 'missed'}")

    neighbour = rated(folder, 1900 if origin["elo"] >= 1800 else 1700, GAMES_ON_NEIGHBOUR)
    lows, highs = zip(origin["interval"], neighbour["interval"], strict=True)
    print(f"target, intervals that overlap: {'met' if max(lows) <= min(highs) else 'missed'}")


if __name__ == "__main__":
    main()
