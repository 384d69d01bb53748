"""How many threads play, and how many games each holds, found by timing the match's first moves."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine._native.arena import Tournament

WORTH_GROWING = 1.1
"""A larger placement is tried only while the last step gained this much."""
WORTH_SHRINKING = 0.7
"""Timings this short are noisy, so a step is taken back only when it clearly lost."""

TRIAL_SECONDS = 0.2
TRIAL_LIMIT_SECONDS = 3.0
TRIAL_SAMPLES = 8
_POLL_SECONDS = 0.005


class Placement(NamedTuple):
    threads: int
    width: int
    """Games on each thread. A batched network evaluates their leaves together."""

    def __str__(self) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return threads if self.width == 1 else f"{threads} of {self.width} batched games"


def candidates(threads: Sequence[int], widths: Sequence[int], games: int) -> list[Placement]:
    """Placements in rising order, none with room for many more games than there are."""
    most = min(threads[-1], games)
    rising = [Placement(min(count, most), 1) for count in threads[:-1]]
    rising += [Placement(most, min(width, math.ceil(games / most))) for width in widths]
    return list(dict.fromkeys(rising))


def choose(
    rising: Sequence[Placement], speed_of: Callable[[Placement], float | None]
) -> tuple[Placement, float | None]:
    """Climb while it pays. A speed of None means that the placement could not be timed."""
    chosen, speed = rising[0], speed_of(rising[0])
    for larger in rising[1:]:
        gained = speed_of(larger)
        if speed and gained and gained < speed * WORTH_SHRINKING:
            break
        levelled = speed and gained and gained < speed * WORTH_GROWING
        chosen, speed = larger, gained
        if levelled:
            break
    return chosen, speed


def time_trial(
    tournament: Tournament, placement: Placement, games: int, moves_made: Callable[[], float]
) -> float | None:
    """Moves a second under `placement`. The games played meanwhile are part of the match."""
    tournament.place(*placement)
    full = placement.threads * placement.width
    # Starting engines and loading networks is paid once, so it is kept out of the timing.
    while tournament.running and tournament.started < min(tournament.finished + full, games):
        time.sleep(_POLL_SECONDS)

    samples: list[tuple[float, float]] = []
    last, deadline = moves_made(), time.monotonic() + TRIAL_LIMIT_SECONDS
    while tournament.running and (now := time.monotonic()) < deadline:
        if (moves := moves_made()) > last:
            samples.append((now, last := moves))
            if len(samples) >= TRIAL_SAMPLES and now - samples[0][0] >= TRIAL_SECONDS:
                break
        time.sleep(_POLL_SECONDS)
    if len(samples) < 2:
        return None
    (start, before), (end, after) = samples[0], samples[-1]
    return (after - before) / (end - start)
