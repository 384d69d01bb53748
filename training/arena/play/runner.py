"""Plays games on this machine, or on a cluster unless a GPU here is measured to be faster."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple

from delegate.cluster.connection import connect
from delegate.cluster.pool import Pool
from delegate.runtime.errors import InputError
from delegate.runtime.output import counted, note
from engine._native.arena import Outside, Played
from engine.arena import Adjudication
from training.arena.play.entrants import Entrant, Recreate
from training.arena.play.local import TYPICAL_PLIES, Fixture, LocalRunner
from training.arena.play.openings import Opening
from training.arena.play.placement import Offer, Placement, compare, games_per_task
from training.cluster import chess_pool

ScheduledGame = tuple[Opening, bool, int]
"""A fixture that can be pickled."""

MOST_TRIALS = 16
"""The most workers to time. Their trial games are thrown away."""
TRIAL_GAMES = 512
OUTSIDE_WIDTH = 8
"""The most games a CPU worker batches against an outside engine. Each needs its own process."""


class FinishedGame(NamedTuple):
    """What a game's file needs of `Played`, which cannot be pickled."""

    fixture: int
    result: str
    ending: str
    fault: str | None
    plies: int
    movetext: str

    @classmethod
    def of(cls, played: Played, first: int = 0) -> "FinishedGame":
        rest = (getattr(played, name) for name in cls._fields[1:])
        return cls(first + played.fixture, *rest)


class GameRunner:
    """Where a match's games are played: on this machine, or on the workers of a cluster."""

    def __init__(
        self,
        cluster: str | None,
        threads: int | None,
        max_plies: int,
        planned_games: int,
        adjudication: Adjudication | None,
    ) -> None:
        self._cluster, self._threads = cluster, threads or 1
        self._planned_games, self._plies = planned_games, min(TYPICAL_PLIES, max_plies)
        self._local = LocalRunner(threads, max_plies, planned_games, adjudication)
        self._on_a_worker = partial(LocalRunner, self._threads, max_plies, 0, adjudication)
        self._offers: dict[tuple[Placement, ...], Offer | None] = {}

    def play(
        self, a: Entrant, b: Entrant, scheduled: Sequence[ScheduledGame]
    ) -> Generator[FinishedGame]:
        """The games, in any order. Closing the iterator abandons the rest."""
        if self._cluster is not None and scheduled:
            gpu = any(map(_is_on_device, (a, b))) and connect(self._cluster).gpus() > 0
            sides = [_recreator(side) for side in (a, b)]
            engines = [_recreator(side) for side in (a, b) if isinstance(side.native, Outside)]
            start_worker = partial(_MatchWorker, sides, gpu, self._on_a_worker)
            cores = self._threads * max(a.cores, b.cores)
            programs = partial(_setups, engines)
            with chess_pool(self._cluster, 1, programs=programs, cores=cores, gpu=gpu) as pool:
                if offer := self._offer(pool, start_worker, gpu, a, b, scheduled):
                    yield from self._play_on_cluster(pool, start_worker, offer, scheduled)
                    return
        with closing(self._local.play(a, b, _fixtures(scheduled))) as games:
            yield from map(FinishedGame.of, games)

    def _offer(
        self,
        pool: Pool,
        start_worker: Callable[[], "_MatchWorker"],
        gpu: bool,
        a: Entrant,
        b: Entrant,
        scheduled: Sequence[ScheduledGame],
    ) -> Offer | None:
        """The cluster's measured speed, or None to play here. Timed once for each batch size."""
        workers = min(pool.slots, len(scheduled))
        share = math.ceil(len(scheduled) / workers)
        if not gpu and any(isinstance(side.native, Outside) for side in (a, b)):
            share = min(share, OUTSIDE_WIDTH * self._threads)
        rising = tuple(self._on_a_worker().candidates(a, b, share))
        if rising in self._offers:
            return self._offers[rising]

        sample = list(islice(cycle(scheduled), TRIAL_GAMES))
        _, own_speed = self._local.trial(a, b, _fixtures(sample), len(scheduled))
        trials = [(sample, share)] * min(workers, MOST_TRIALS)
        timed = list(pool.map(lambda: _Timing(start_worker()), trials))
        placement = min(placement for placement, _ in timed)
        offer = Offer(placement, fmean(speed for _, speed in timed), pool.slots, gpu)
        device = next((side.device for side in (a, b) if _is_on_device(side)), None)
        stays, reason = compare(own_speed, device, offer, self._planned_games, self._plies)
        earlier_choices = {earlier is None for earlier in self._offers.values()}
        if stays not in earlier_choices:
            note(f"{counted(self._planned_games, 'game')}: {reason}")
        return self._offers.setdefault(rising, None if stays else offer)

    def _play_on_cluster(
        self,
        pool: Pool,
        start_worker: Callable[[], "_MatchWorker"],
        offer: Offer,
        scheduled: Sequence[ScheduledGame],
    ) -> Generator[FinishedGame]:
        size = games_per_task(offer._replace(workers=pool.slots), len(scheduled), self._plies)
        tasks = (
            _Task(first, scheduled[first : first + size], offer.placement)
            for first in range(0, len(scheduled), size)
        )
        for games in pool.map(start_worker, tasks):
            yield from games


class _Task(NamedTuple):
    first: int
    scheduled: Sequence[ScheduledGame]
    placement: Placement


class _MatchWorker:
    """A worker, which keeps both networks loaded."""

    def __init__(
        self, sides: Sequence[Recreate], gpu: bool, runner: Callable[[], LocalRunner]
    ) -> None:
        self.a, self.b = (side(gpu) for side in sides)
        self.runner = runner()

    def __call__(self, task: _Task) -> list[FinishedGame]:
        fixtures = _fixtures(task.scheduled)
        with closing(self.runner.play(self.a, self.b, fixtures, task.placement)) as games:
            return [FinishedGame.of(played, task.first) for played in games]

    def stop(self) -> None:
        """A node interrupts a task as Ctrl-C does, which ends its games."""


class _Timing(NamedTuple):
    worker: _MatchWorker

    def __call__(self, trial: tuple[Sequence[ScheduledGame], int]) -> tuple[Placement, float]:
        scheduled, games = trial
        return self.worker.runner.trial(self.worker.a, self.worker.b, _fixtures(scheduled), games)

    def stop(self) -> None:
        self.worker.stop()


def _fixtures(scheduled: Sequence[ScheduledGame]) -> list[Fixture]:
    return [(opening.game(), a_is_white, seed) for opening, a_is_white, seed in scheduled]


def _is_on_device(side: Entrant) -> bool:
    return side.device not in (None, "cpu")


def _recreator(side: Entrant) -> Recreate:
    if side.recreate is None:
        raise InputError(f"{side.name} plays only on this machine. Leave out --cluster.")
    return side.recreate


def _setups(engines: Sequence[Recreate]) -> dict[str, str]:
    return {side.name: side.setup for side in (recreate(False) for recreate in engines)}
