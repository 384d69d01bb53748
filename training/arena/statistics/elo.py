"""Elo from results: the rating that the points are worth, and its likelihood-ratio interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from training.arena.statistics.likelihood import Counts, at_score, mean_and_variance

Bound = Literal["lower", "upper"]

Z95 = NormalDist().inv_cdf(0.975)

HORIZON = 2000.0
"""A difference too large for games to measure. It stands for the open end of an interval."""

NORMALIZED_ELO_PER_SIGNAL = 800 / math.log(10)

CONCEDED = 1 / 8
"""The share of one pair's points (half a draw) that a clean sweep is assumed to have lost."""

_RESOLUTION = 1e-3


@dataclass(frozen=True)
class EloEstimate:
    elo: float
    interval: tuple[float, float]
    """At 95%."""
    bound: Bound | None = None
    """After a clean sweep the interval is only this kind of bound: its other end is open."""

    @property
    def error(self) -> float:
        """Half the width of the interval."""
        return (self.interval[1] - self.interval[0]) / 2


def expected_score(difference: float) -> float:
    return 1 / (1 + 10 ** (-difference / 400))


def tidy(elo: float) -> float:
    """Rounded far below any error, so that every machine prints the same figure."""
    return round(elo, 2) + 0.0


def difference(counts: Counts) -> EloEstimate:
    """How far a player stands above the one opponent that gave these results."""
    return fit([(0.0, counts)])


def fit(results: Sequence[tuple[float, Counts]]) -> EloEstimate:
    """A player's rating, from its results against each of some opponents of known rating.

    It is the rating at which the points won are the points expected, so every point raises it.
    """
    peak, played = likeliest(results), sum(sum(counts) for _, counts in results)
    if not played or (len(results) == 1 and not peak.bound):
        return peak
    won = sum(sum(counts) * mean_and_variance(counts)[0] for _, counts in results if any(counts))
    won += {"lower": -CONCEDED, "upper": CONCEDED, None: 0}[peak.bound]

    def expected(elo: float) -> float:
        return sum(sum(counts) * expected_score(elo - rating) for rating, counts in results)

    elo = tidy(crossing(expected, won, peak.elo - HORIZON, peak.elo + HORIZON))
    low, high = peak.interval
    return EloEstimate(elo, (min(low, elo), max(high, elo)), peak.bound)


def likeliest(results: Sequence[tuple[float, Counts]]) -> EloEstimate:
    """The likelihood's peak, and its interval. A sweep has no peak, and gets the near end."""
    lowest = min(rating for rating, _ in results) - HORIZON
    highest = max(rating for rating, _ in results) + HORIZON

    def likelihood(elo: float) -> float:
        return sum(at_score(counts, expected_score(elo - rating)) for rating, counts in results)

    scored = any(any(counts[1:]) for _, counts in results)
    conceded = any(any(counts[:-1]) for _, counts in results)
    if not scored and not conceded:
        return EloEstimate((lowest + highest) / 2, (lowest, highest))
    best = lowest if not scored else highest if not conceded else _peak(likelihood, lowest, highest)
    floor = likelihood(best) - Z95**2 / 2
    low, high = (tidy(_edge(likelihood, floor, best, end)) for end in (lowest, highest))
    if not conceded:
        return EloEstimate(low, (low, high), "lower")
    if not scored:
        return EloEstimate(high, (low, high), "upper")
    return EloEstimate(tidy(best), (low, high))


def superiority(counts: Counts) -> float:
    """The likelihood of superiority, from 0 to 1. It passes 97.5% as the interval leaves 0."""
    if not any(counts):
        return 0.5
    distance = math.sqrt(max(0.0, -2 * at_score(counts, 0.5)))
    return NormalDist().cdf(math.copysign(distance, mean_and_variance(counts)[0] - 0.5))


def normalized(counts: Counts) -> EloEstimate | None:
    """The lead in units of a game's standard deviation.

    None if the results vary so little that one more point would lower it, by spreading them.
    """
    if sum(count > 0 for count in counts) < 2:
        return None
    mean, variance = mean_and_variance(counts)
    lead = abs(mean - 0.5)
    if lead * (0.5 - lead) >= variance:
        return None
    games_each = games_per_result(counts)
    elo = normalized_lead(counts)
    # The deviation is estimated too, which matters in a short match and with a large lead.
    spread = math.sqrt((1 + lead**2 / variance / 2) / max(sum(counts) - 2, 0.1) / games_each)
    error = NORMALIZED_ELO_PER_SIGNAL * Z95 * spread
    return EloEstimate(tidy(elo), (tidy(elo - error), tidy(elo + error)))


def normalized_lead(counts: Counts) -> float:
    mean, variance = mean_and_variance(counts)
    return NORMALIZED_ELO_PER_SIGNAL * (mean - 0.5) / math.sqrt(variance * games_per_result(counts))


def games_per_result(counts: Counts) -> int:
    return (len(counts) - 1) // 2


def crossing(rising: Callable[[float], float], level: float, low: float, high: float) -> float:
    """Where a rising function reaches `level`."""
    return _edge(rising, level, high, low)


# Importing scipy.optimize for these two searches would take longer than a short match does.
def _peak(function: Callable[[float], float], low: float, high: float) -> float:
    while high - low > _RESOLUTION:
        middle = (low + high) / 2
        rising = function(middle + _RESOLUTION) > function(middle - _RESOLUTION)
        low, high = (middle, high) if rising else (low, middle)
    return (low + high) / 2


def _edge(function: Callable[[float], float], floor: float, inside: float, outside: float) -> float:
    while abs(outside - inside) > _RESOLUTION:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if function(middle) > floor else (inside, middle)
    return outside
