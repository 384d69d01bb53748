"""Plays games on this machine, on the number of threads that is measured to be fastest."""

import functools
import math
import time
from collections.abc import Generator, Iterator, Sequence
from datetime import timedelta
from itertools import islice

from delegate.runtime.output import counted, note
from engine._native.arena import Outside, Played, Tournament, usable_cores
from engine.arena import Adjudication
from engine.rules import Game
from training.arena.play.entrants import Entrant
from training.arena.play.placement import Placement, candidates, choose, eta, time_trial
from training.arena.play.time_control import TimeControl

Fixture = tuple[Game, bool, int]
"""The opening, whether side A has White, and a seed."""

TYPICAL_PLIES = 120
CPU_WIDTHS = (1, 8, 32)
"""Each side is to move in about half of a thread's games, so its batch is half of this."""
GPU_WIDTHS = (16, 64, 256)
GPU_THREADS = 4
"""Enough to keep one thread's batch on the device while the others work on their trees."""
MOST_GPU_THREADS = 16
"""Where the other side needs the cores. Each thread takes one of the GPU's 32 streams."""
MOST_PROCESSES, MOST_PROCESSES_BESIDE_A_GPU = 64, 128
"""Against an outside engine, every game in a batch has a process of its own."""

_PATIENCE = timedelta(milliseconds=50)


class LocalRunner:
    def __init__(
        self,
        threads: int | None,
        max_plies: int,
        planned_games: int = 0,
        adjudication: Adjudication | None = None,
    ) -> None:
        """Without `planned_games`, as on a cluster's worker, no estimate is shown."""
        self._threads, self._max_plies, self._planned_games = threads, max_plies, planned_games
        self._adjudication = adjudication
        self._chosen: dict[tuple[Placement, ...], Placement] = {}

    def play(
        self,
        a: Entrant,
        b: Entrant,
        fixtures: Sequence[Fixture],
        placement: Placement | None = None,
    ) -> Generator[Played]:
        """The games, as they finish. Closing the iterator abandons the rest.

        A `placement` that was measured before is taken as it is.
        """
        if not fixtures:
            return
        if is_timed(a, b) and (self._threads or 0) > (room := room_for_games(a, b)):
            note(f"Timed games never share a core, so they play on {counted(room, 'thread')}.")
            self._threads = room
        rising = (placement,) if placement else tuple(self.candidates(a, b, len(fixtures)))
        tournament = self._tournament(a, b, fixtures, rising[-1].width)
        try:
            placement = placement or self._chosen.get(rising)
            placement = placement or self._measure(tournament, rising, (a, b), len(fixtures))
            tournament.place(*placement)
            yield from islice(_finished_games(tournament), len(fixtures))
        finally:
            tournament.stop()

    def trial(
        self, a: Entrant, b: Entrant, sample: Sequence[Fixture], games: int
    ) -> tuple[Placement, float]:
        """The best placement for so many games, and its moves a second. No game is kept."""
        rising, began = self.candidates(a, b, games), time.monotonic()
        tournament = self._tournament(a, b, sample, rising[-1].width)
        try:
            placement, speed = _climb(tournament, rising, (a, b), len(sample))
            return placement, speed or _moves_made(tournament, (a, b)) / (time.monotonic() - began)
        finally:
            tournament.stop()

    def candidates(self, a: Entrant, b: Entrant, games: int) -> list[Placement]:
        room = room_for_games(a, b)
        threads = self._threads or room
        devices = {side.device for side in (a, b)} - {None}
        if is_timed(a, b):
            # Games that shared a core, a batch or a GPU would use up each other's time.
            return candidates([1 if devices - {"cpu"} else min(threads, room)], [1], games)
        if not devices:
            return candidates([threads] if self._threads else [1, threads], [1], games)
        widths: tuple[int, ...] = CPU_WIDTHS if devices == {"cpu"} else GPU_WIDTHS
        has_outside = any(isinstance(side.native, Outside) for side in (a, b))
        if widths == GPU_WIDTHS and not self._threads:
            # Threads divide the games, and so the batch. Few games need few threads.
            most = min(GPU_THREADS, math.ceil(games / GPU_WIDTHS[1]) + 1)
            needs_cores = "cpu" in devices or (None in (a.device, b.device) and not has_outside)
            threads = min(threads, MOST_GPU_THREADS if needs_cores else most)
        if has_outside:
            processes = MOST_PROCESSES if devices == {"cpu"} else MOST_PROCESSES_BESIDE_A_GPU
            widths = tuple(min(width, max(processes // threads, 1)) for width in widths)
        return candidates([threads], widths, games)

    def _tournament(
        self, a: Entrant, b: Entrant, fixtures: Sequence[Fixture], width: int
    ) -> Tournament:
        sides, time_limits = (a.native, b.native), (a.time_limit, b.time_limit)
        return Tournament(sides, fixtures, self._max_plies, width, time_limits, self._adjudication)

    def _measure(
        self,
        tournament: Tournament,
        rising: tuple[Placement, ...],
        sides: tuple[Entrant, Entrant],
        games: int,
    ) -> Placement:
        placement, speed = _climb(tournament, rising, sides, games)
        if self._planned_games and not self._chosen and tournament.running:
            plies = self._planned_games * min(TYPICAL_PLIES, self._max_plies)
            expected = eta(plies, _speed_on_clocks(sides, placement) or speed)
            note(f"Playing on {placement}: {expected} for {self._planned_games:,} games.")
        if speed:
            self._chosen[rising] = placement
        return placement


def _speed_on_clocks(sides: Sequence[Entrant], placement: Placement) -> float | None:
    """Moves a second over a whole game. The first moves, which were timed, are its slowest."""
    clocks = [TimeControl.parse(side.tc) for side in sides if side.tc]
    seconds = sum(clock.seconds_for(TYPICAL_PLIES // 2) for clock in clocks)
    return placement.threads * TYPICAL_PLIES / seconds if len(clocks) == len(sides) else None


def is_timed(a: Entrant, b: Entrant) -> bool:
    return bool(a.time_limit or b.time_limit)


def room_for_games(a: Entrant, b: Entrant) -> int:
    """How many games at once leave each player the cores that it uses."""
    return max(usable_cores() // max(a.cores, b.cores), 1)


def _climb(
    tournament: Tournament, rising: Sequence[Placement], sides: tuple[Entrant, Entrant], games: int
) -> tuple[Placement, float | None]:
    moves_made = functools.partial(_moves_made, tournament, sides)
    return choose(rising, lambda placement: time_trial(tournament, placement, games, moves_made))


def _finished_games(tournament: Tournament) -> Iterator[Played]:
    """Waits briefly each time, so that Python can act on Ctrl-C."""
    while True:
        running = tournament.running
        if played := tournament.next(_PATIENCE):
            yield played
        elif not running:
            return


def _moves_made(tournament: Tournament, sides: tuple[Entrant, Entrant]) -> float:
    """Twice the slower side's moves, counting parts of a move where simulations measure them."""
    counts = zip(sides, tournament.moves, tournament.simulations, strict=True)
    slower = min(done / side.sims if side.sims else moves for side, moves, done in counts)
    # A forfeit takes the place of a move.
    return 2 * slower + tournament.finished
