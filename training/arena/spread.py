"""Plays fixtures on a cluster, unless a device here is measured to be faster."""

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
from training.arena.entrants import Entrant, Reentry
from training.arena.openings import Opening
from training.arena.placement import Offer, Placement, compare, games_per_task
from training.arena.venue import TYPICAL_PLIES, Fixture, Venue
from training.cluster import chess_pool

Booking = tuple[Opening, bool, int]
"""A fixture that can be pickled."""

MOST_TRIALS = 16
"""Workers that are timed at once. More tell little, and their games are thrown away."""
TRIAL_GAMES = 512
OUTSIDE_WIDTH = 8
"""On a CPU worker, of which a node has many, and where each game starts an engine."""


class Finished(NamedTuple):
    """What a game's file needs of `Played`, which cannot be pickled."""

    fixture: int
    result: str
    ending: str
    fault: str | None
    plies: int
    movetext: str

    @classmethod
    def of(cls, played: Played, first: int = 0) -> "Finished":
        rest = (getattr(played, name) for name in cls._fields[1:])
        return cls(first + played.fixture, *rest)


class Grounds:
    """Where a match's games are played: this machine's venue, or one on each worker."""

    def __init__(
        self, cluster: str | None, threads: int | None, max_plies: int, planned_games: int
    ) -> None:
        self._cluster, self._threads, self._max_plies = cluster, threads or 1, max_plies
        self._planned_games, self._plies = planned_games, min(TYPICAL_PLIES, max_plies)
        self._venue = Venue(threads, max_plies, planned_games)
        self._offers: dict[tuple[Placement, ...], Offer | None] = {}

    def play(self, a: Entrant, b: Entrant, bookings: Sequence[Booking]) -> Generator[Finished]:
        """The games, in any order. Closing the iterator abandons the rest."""
        if self._cluster is not None and bookings:
            gpu = any(map(_is_on_device, (a, b))) and connect(self._cluster).gpus() > 0
            sides = [_reentry(side) for side in (a, b)]
            engines = [_reentry(side) for side in (a, b) if isinstance(side.native, Outside)]
            seat = partial(_Seats, sides, gpu, self._threads, self._max_plies)
            cores = self._threads * max(a.cores, b.cores)
            programs = partial(_setups, engines)
            with chess_pool(self._cluster, 1, programs=programs, cores=cores, gpu=gpu) as pool:
                if offer := self._offer(pool, seat, gpu, a, b, bookings):
                    yield from self._spread(pool, seat, offer, bookings)
                    return
        with closing(self._venue.play(a, b, _fixtures(bookings))) as games:
            yield from map(Finished.of, games)

    def _offer(
        self,
        pool: Pool,
        seat: Callable[[], "_Seats"],
        gpu: bool,
        a: Entrant,
        b: Entrant,
        bookings: Sequence[Booking],
    ) -> Offer | None:
        """What the cluster can do, or None to stay. Timed anew only when batches could differ."""
        workers = min(pool.slots, len(bookings))
        share = math.ceil(len(bookings) / workers)
        if not gpu and any(isinstance(side.native, Outside) for side in (a, b)):
            share = min(share, OUTSIDE_WIDTH * self._threads)
        rising = tuple(Venue(self._threads, self._max_plies).candidates(a, b, share))
        if rising in self._offers:
            return self._offers[rising]

        sample = list(islice(cycle(bookings), TRIAL_GAMES))
        _, own_speed = self._venue.trial(a, b, _fixtures(sample), len(bookings))
        trials = [(sample, share)] * min(workers, MOST_TRIALS)
        timed = list(pool.map(lambda: _Timing(seat()), trials))
        placement = min(placement for placement, _ in timed)
        offer = Offer(placement, fmean(speed for _, speed in timed), pool.slots, gpu)
        device = next((side.device for side in (a, b) if _is_on_device(side)), None)
        stays, account = compare(own_speed, device, offer, self._planned_games, self._plies)
        if stays not in (earlier is None for earlier in self._offers.values()):
            note(f"{counted(self._planned_games, 'game')}: {account}")
        return self._offers.setdefault(rising, None if stays else offer)

    def _spread(
        self, pool: Pool, seat: Callable[[], "_Seats"], offer: Offer, bookings: Sequence[Booking]
    ) -> Generator[Finished]:
        size = games_per_task(offer._replace(workers=pool.slots), len(bookings), self._plies)
        heats = (
            _Heat(first, bookings[first : first + size], offer.placement)
            for first in range(0, len(bookings), size)
        )
        for games in pool.map(seat, heats):
            yield from games


class _Heat(NamedTuple):
    first: int
    bookings: Sequence[Booking]
    placement: Placement


class _Seats:
    """A worker, which keeps both networks loaded."""

    def __init__(self, sides: Sequence[Reentry], gpu: bool, threads: int, max_plies: int) -> None:
        self.a, self.b = (side(gpu) for side in sides)
        self.venue = Venue(threads, max_plies)

    def __call__(self, heat: _Heat) -> list[Finished]:
        fixtures = _fixtures(heat.bookings)
        with closing(self.venue.play(self.a, self.b, fixtures, heat.placement)) as games:
            return [Finished.of(played, heat.first) for played in games]

    def stop(self) -> None:
        """A node interrupts a task as Ctrl-C does, which ends its games."""


class _Timing(NamedTuple):
    seats: _Seats

    def __call__(self, trial: tuple[Sequence[Booking], int]) -> tuple[Placement, float]:
        bookings, games = trial
        return self.seats.venue.trial(self.seats.a, self.seats.b, _fixtures(bookings), games)

    def stop(self) -> None:
        self.seats.stop()


def _fixtures(bookings: Sequence[Booking]) -> list[Fixture]:
    return [(opening.game(), a_is_white, seed) for opening, a_is_white, seed in bookings]


def _is_on_device(side: Entrant) -> bool:
    return side.device not in (None, "cpu")


def _reentry(side: Entrant) -> Reentry:
    if side.again is None:
        raise InputError(f"{side.name} exists in this process alone, so no cluster can play it.")
    return side.again


def _setups(engines: Sequence[Reentry]) -> dict[str, str]:
    return {side.name: side.setup for side in (again(False) for again in engines)}
