"""Large files as they are downloaded: a book of fishtest's size, and Lichess's evaluations.

    python benchmarks/downloads.py [--openings 2600000] [--evaluations 500000]

Both are made up here, from random games, in the real files' form and packing.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import libarchive

from engine.rules import Game

MEASURE = (
    "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def positions(plies: int) -> Iterator[Game]:
    rng = random.Random(0)
    while True:
        game = Game()
        while len(game.moves) < plies and not game.ending:
            yield game
            game.play(rng.choice(game.legal_moves()))


def evaluations() -> Iterator[str]:
    """Two analyses a row, of one line and of three, each ten moves long."""
    rng = random.Random(1)
    for game in positions(80):
        legal = game.legal_moves()
        lines = [
            {"cp": rng.randint(-300, 300), "line": " ".join([move, *rng.choices(legal, k=9)])}
            for move in legal[:3]
        ]
        evals = [{"pvs": lines[:n], "knodes": 9999, "depth": rng.randint(20, 40)} for n in (1, 3)]
        yield json.dumps({"fen": game.fen.rsplit(" ", 2)[0], "evals": evals})


def pack(path: Path, lines: Iterable[str], kind: str, compression: str | None) -> None:
    content = "\n".join(lines).encode()
    with libarchive.file_writer(str(path), kind, compression) as archive:
        archive.add_file_from_memory(path.stem, len(content), content)


def measured(words: str, folder: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command. A small process stands between."""
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "delegate", *words.split()]
    began = time.monotonic()
    peak = int(subprocess.check_output(command, cwd=folder))
    return time.monotonic() - began, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--openings", type=int, default=2_600_000)
    parser.add_argument("--evaluations", type=int, default=500_000)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fens = islice((game.fen for game in positions(40)), sizes.openings)
        pack(Path(folder, "book.epd.zip"), fens, "zip", None)
        match = "match material default --book book.epd.zip --pairs 1 --sims 2 --max-plies 2"
        seconds, megabytes = measured(match, folder)
        print(f"A match of two games: {seconds:.1f} s (target: under 5), {megabytes:.0f} MB")

        rows = islice(evaluations(), sizes.evaluations)
        pack(Path(folder, "evals.jsonl.zst"), rows, "raw", "zstd")
        seconds, megabytes = measured("data import evals.jsonl.zst --out data", folder)
        rate = sizes.evaluations / seconds
        print(f"Importing: {rate:,.0f} positions/s (target: 50,000), {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
