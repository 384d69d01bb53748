"""How fast `delegate match` plays, beside the yardstick for each kind of player.

python benchmarks/match_speed.py outside FASTCHESS   two Stockfish searches, beside fastchess
python benchmarks/match_speed.py own [PLAYER]        our networks, beside `delegate bench`
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from engine._native.arena import Tournament, usable_cores
from engine._native.networks import random_sparse
from engine.search import Forward, Player
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import Entrant, enter
from training.arena.play.openings import load_book
from training.arena.play.side import SideSettings
from training.bench.measure import BenchSettings, Measure, bench
from training.networks.inference import load
from training.networks.untrained import untrained
from training.stockfish import find_stockfish

TARGET = 0.9
ROUNDS = 3


def compare(what: str, ours: Callable[[], float], yardstick: Callable[[], float]) -> None:
    """They take turns, so that a busy moment slows both alike."""
    rates = [(ours(), yardstick()) for _ in range(ROUNDS)]
    own, other = map(median, zip(*rates, strict=True))
    verdict = "met" if own / other >= TARGET else "missed"
    print(
        f"{what}: {own:,.1f} against {other:,.1f}, {own / other:.2f}x (target {TARGET}: {verdict})"
    )


def beside_fastchess(fastchess: Path, pairs: int, tc: str | None) -> None:
    """Whole commands, start-up included, on the same openings. Shallow search tests the runner."""
    stockfish, said = find_stockfish().path, {}
    book = "".join(f"{opening.game().fen}\n" for opening in load_book(None, 0, 0).openings[:pairs])

    def games_per_second(name: str, *command: object) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "book.epd").write_text(book)
            started, used = time.perf_counter(), sum(os.times()[2:4])
            said[name] = subprocess.run(
                list(map(str, command)), cwd=folder, capture_output=True, text=True, check=True
            ).stdout
            seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - used
            print(f"{name}: {seconds:.1f} s, and {cpu:.1f} s of CPU with its engines")
            return 2 * pairs / seconds

    ours = [sys.executable, "-m", "delegate", "match", f"uci:{stockfish}", f"uci:{stockfish}"]
    limits = [f"tc={tc}"] * 2 if tc else ["depth=2", "depth=1"]
    weaker = ["option=Skill Level=19", "option.Skill Level=19"] if tc else []
    ours += [f"--b={each}" for each in weaker[:1]]
    ours += [
        f"--a={limits[0]}",
        f"--b={limits[1]}",
        f"--pairs={pairs}",
        "--book=book.epd",
        "--json",
    ]
    theirs: list[object] = [fastchess.absolute(), "-rounds", pairs, "-repeat"]
    theirs += ["-engine", "name=a", limits[0], "-engine", "name=b", limits[1], *weaker[1:]]
    theirs += ["-each", f"cmd={stockfish}", "-openings", "file=book.epd", "format=epd"]
    theirs += ["-concurrency", usable_cores(), "-maxmoves", 200, "-pgnout", "file=games.pgn"]
    compare(
        "games a second, beside fastchess",
        lambda: games_per_second("ours", *ours),
        lambda: games_per_second("theirs", *theirs),
    )
    result = json.loads(said["ours"])
    print(f"delegate: Elo {result['elo']} {result['interval']}, pairs {result['pentanomial']}")
    figures = re.findall(r"^(?:Elo: [^,]*|Ptnml.*?\])", said["theirs"], re.MULTILINE)
    print("fastchess:", *figures[-2:])


def timed_match(entrant: Entrant, **settings: Any) -> tuple[int, float]:
    """The simulations of a whole match on one thread, and its seconds."""
    tournaments = []

    def watched(*arguments: Any) -> Tournament:
        tournaments.append(Tournament(*arguments))
        return tournaments[-1]

    with (
        tempfile.TemporaryDirectory() as folder,
        patch("training.arena.play.local.Tournament", watched),
    ):
        started = time.perf_counter()
        play_match(entrant, entrant, MatchSettings(threads=1, **settings), Path(folder, "a.pgn"))
        return sum(tournaments[0].simulations), time.perf_counter() - started


class Counted:
    """A forward pass that adds the size of each batch to a list."""

    def __init__(self, forward: Forward, batches: list[int]) -> None:
        self._forward, self._batches = forward, batches
        self.planes, self.policy, self.value = forward.planes, forward.policy, forward.value

    def __call__(self, count: int) -> None:
        self._batches.append(count)
        self._forward(count)


def beside_bench(sparse: str | None) -> None:
    side = SideSettings()
    seeded = Entrant("sparse-128", "seeded", Player(random_sparse(128, 0), side), sims=side.sims)

    def simulations_per_second() -> float:
        simulations, seconds = timed_match(enter(sparse, side) if sparse else seeded, pairs=8)
        return simulations / seconds

    def evaluations_per_second() -> float:
        batches: list[int] = []
        open_forward = load(untrained("resnet-5x64"), "cpu", False)
        assert callable(open_forward)
        player = Player(lambda size: Counted(open_forward(size), batches), SideSettings(sims=100))
        resnet = replace(seeded, name="resnet-5x64", native=player, sims=100, device="cpu")
        _, seconds = timed_match(resnet, pairs=16, max_plies=4)
        return sum(batches) / seconds

    def benched(measure: Measure, figure: str) -> float:
        return bench(BenchSettings(only=[measure], sparse=sparse or "sparse-128")).figures[figure]

    compare(
        "sparse simulations a second, beside the bench",
        simulations_per_second,
        lambda: benched(Measure.SPARSE, "sparse_sims_per_s"),
    )
    compare(
        "resnet-5x64 evaluations a second, beside the bench",
        evaluations_per_second,
        lambda: benched(Measure.RESNET, "resnet_evals_per_s"),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = parser.add_subparsers(dest="kind", required=True)
    outside, own = kinds.add_parser("outside"), kinds.add_parser("own")
    outside.add_argument("fastchess", type=Path)
    outside.add_argument("--pairs", type=int, default=200)
    outside.add_argument("--tc", help="a clock such as 0.5+0.01, in place of fixed depths")
    own.add_argument(
        "player", nargs="?", help="a trained sparse network, in place of seeded weights"
    )
    given = parser.parse_args()
    if given.kind == "outside":
        beside_fastchess(given.fastchess, given.pairs, given.tc)
    else:
        beside_bench(given.player)
