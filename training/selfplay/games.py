"""The champion's games against itself, as a dataset.

A game follows from the network, the settings, the seed and its number. The dataset's cursor is the
next number, so a job that is started again goes on where it was, on one machine or on many.
"""

import math
import random
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from delegate.cluster.connection import connect
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from engine._native.arena import Labeller
from engine.rules import Game
from training.arena.play.entrants import Entrant
from training.arena.play.local import CPU_WIDTHS, GPU_WIDTHS, TYPICAL_PLIES, Fixture, LocalRunner
from training.cluster import PackedPlayer, chess_pool
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.writer import writing
from training.players import OwnPlayer
from training.selfplay.settings import SelfplaySettings

CENTIPAWNS = 100
UNBATCHED_TASK = 16
"""The games that a cluster's worker takes at a time, if its network needs no batch."""


@dataclass(frozen=True)
class Series:
    """One round's games, but for the network that plays them."""

    settings: SelfplaySettings
    seed: int
    value_scale: float
    """The trainer's, in pawns, so that it gets the search's values back from the scores."""

    def origin(self, champion: OwnPlayer) -> Origin:
        recipe = {
            "network": champion.network,
            "weights": champion.digest,
            "seed": self.seed,
            "value_scale": self.value_scale,
            **self.settings.games_recipe(),
        }
        return Origin.model_validate(
            {"kind": "selfplay", "lines": self.settings.lines, "recipe": recipe}
        )

    def fixture(self, number: int) -> Fixture:
        """Its seed is also the game's id. A random opening keeps clear of the gates' book."""
        chance, game = random.Random(f"{self.seed} {number}"), Game()
        most = self.settings.opening_plies
        for _ in range(chance.randint(most // 2, most)):
            move = chance.choice(sorted(game.legal_moves()))
            if Game(moves=[*game.moves, move]).ending:
                break
            game.play(move)
        return game, True, chance.getrandbits(64)

    def play(
        self, champion: OwnPlayer, match_host: LocalRunner, numbers: range
    ) -> Generator[bytes]:
        """The records of each game, in the order of their numbers."""
        native, lines = champion.native, self.settings.lines
        side = Entrant(
            champion.name,
            champion.network,
            Labeller(native, lines, CENTIPAWNS * self.value_scale),
            sims=None if champion.settings.movetime else champion.settings.sims,
            device=champion.settings.device if native.batched else None,
        )
        fixtures = [self.fixture(number) for number in numbers]
        early: dict[int, bytes] = {}
        with closing(match_host.play(side, side, fixtures)) as games:
            for due in range(len(fixtures)):
                while due not in early:
                    played = next(games)
                    early[played.fixture] = played.records(fixtures[played.fixture][2], lines)
                yield early.pop(due)


def play_games(
    location: str, champion: OwnPlayer, series: Series, cluster: str | None = None
) -> Dataset:
    """Make the dataset at `location`, or play the games that it lacks."""
    settings = series.settings
    with writing(location, series.origin(champion)) as writer:
        writer.require_room(settings.games * min(TYPICAL_PLIES, settings.max_plies))
        numbers = range(writer.cursor, settings.games)
        if numbers and cluster is not None and _suits(cluster, champion):
            games = _on_cluster(cluster, champion, series, numbers)
        else:
            match_host = LocalRunner(settings.threads, settings.max_plies, len(numbers))
            games = series.play(champion, match_host, numbers)
        with closing(games), progress("Self-play", settings.games, writer.cursor) as report:
            for records in games:
                writer.add(records, writer.cursor + 1)
                report(writer.cursor, f"{writer.positions:,} positions")
    return Dataset(location)


def _is_on_gpu(champion: OwnPlayer) -> bool:
    return champion.native.batched and champion.settings.device != "cpu"


def _suits(cluster: str, champion: OwnPlayer) -> bool:
    if _is_on_gpu(champion) and not connect(cluster).gpus():
        note(f"The cluster has no GPU, so the games stay on {champion.settings.device} here.")
        return False
    return True


def _on_cluster(
    cluster: str, champion: OwnPlayer, series: Series, numbers: range
) -> Generator[bytes]:
    size, gpu = UNBATCHED_TASK, _is_on_gpu(champion)
    if champion.native.batched:
        # Twice the widest batch, so that a finished game is replaced and the batch stays full.
        size = 2 * (GPU_WIDTHS if gpu else CPU_WIDTHS)[-1]
    with chess_pool(cluster, 1, gpu=gpu) as pool:
        size = min(size, math.ceil(len(numbers) / pool.slots))
        tasks = (numbers[first : first + size] for first in range(0, len(numbers), size))
        for games in pool.map(partial(_GameWorker, PackedPlayer.of(champion), series), tasks):
            yield from games


class _GameWorker:
    """One core of a cluster."""

    def __init__(self, champion: PackedPlayer, series: Series) -> None:
        self._champion, self._series = champion.unpack(), series
        self._venue = LocalRunner(1, series.settings.max_plies)

    def __call__(self, numbers: range) -> list[bytes]:
        return list(self._series.play(self._champion, self._venue, numbers))

    def stop(self) -> None:
        """A node interrupts a task as Ctrl-C does, which ends its games."""
