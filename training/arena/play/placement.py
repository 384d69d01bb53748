"""How many threads play, and how many games each holds, chosen by timing the first moves."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from delegate.runtime.output import counted, duration
from engine._native.arena import Tournament

WORTH_GROWING = 1.1
"""A larger placement is tried only while the last step gained this much."""
WORTH_SHRINKING = 0.7
"""Timings this short are noisy, so a step is taken back only when it clearly lost."""

TRIAL_SECONDS = 0.2
TRIAL_LIMIT_SECONDS = 3.0
TRIAL_SAMPLES = 8
TASK_SECONDS = 10
"""The length of a cluster's task: shorter ones restart engines often, and longer ones lose more."""
_POLL_SECONDS = 0.005


class Placement(NamedTuple):
    threads: int
    width: int
    """Games on each thread. A batched network evaluates their leaves together."""

    def __str__(self) -> str:
        threads = counted(self.threads, "thread")
        return threads if self.width == 1 else f"{threads} of {self.width} batched games"


class Offer(NamedTuple):
    """A cluster, as it was timed."""

    placement: Placement
    speed: float
    """Moves a second on one worker."""
    workers: int
    gpu: bool


def compare(
    own_speed: float, device: str | None, offer: Offer, games: int, plies: int
) -> tuple[bool, str]:
    """Whether `games` of `plies` each stay on this machine's `device`, and the reason in words.

    Without a device they always go to the cluster: this machine may be wanted for other work.
    """
    speed = offer.speed * min(offer.workers, games)
    workers = counted(offer.workers, "GPU" if offer.gpu else "CPU worker")
    there = f"{eta(games * plies, speed)} on the cluster's {workers}"
    machine = f"this machine's {device}" if device else "this machine"
    here = f"{eta(games * plies, own_speed)} on {machine}"
    if device and own_speed >= speed:
        return True, f"{here}, and {there}. They stay here, where it is faster."
    goes = f"{there}, and {here}. They go to the cluster"
    if own_speed > speed / WORTH_SHRINKING:
        return False, f"{goes}, although this machine is faster."
    return False, f"{goes}."


def games_per_task(offer: Offer, games: int, plies: int) -> int:
    """Enough to fill a worker's batches, and few enough that all workers finish together."""
    full = offer.placement.threads * offer.placement.width
    by_time = math.ceil(TASK_SECONDS * offer.speed / plies)
    return max(full, min(max(by_time, 2 * full), math.ceil(games / (2 * offer.workers))))


def eta(plies: int, speed: float | None) -> str:
    return f"about {duration(plies / speed)}" if speed else "too slow to time"


def candidates(threads: Sequence[int], widths: Sequence[int], games: int) -> list[Placement]:
    """Placements in rising order, none with room for many more games than there are."""
    most = min(threads[-1], games)
    rising = [Placement(min(count, most), 1) for count in threads[:-1]]
    rising += [Placement(most, min(width, math.ceil(games / most))) for width in widths]
    return list(dict.fromkeys(rising))


def choose(
    rising: Sequence[Placement], speed_of: Callable[[Placement], float | None]
) -> tuple[Placement, float | None]:
    """Try larger placements while they are faster. A speed of None means too slow to time."""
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
