"""The estimate of a match that a sequential test stopped.

The test stops on a lucky streak, so the plain estimate leans towards the accepted side. This one is
as often too high as too low. It is the lead at which half of all such tests would have ended better
for A than this one did, taking the running score for a Brownian motion, as fishtest does.
"""

import math

from training.arena.statistics import elo
from training.arena.statistics.likelihood import Counts, mean_and_variance
from training.arena.statistics.sprt import Hypothesis, Sprt

REFLECTIONS = 20
_NEGLIGIBLE = 1e-300


def after_stopping(
    counts: Counts, test: Sprt, accepted: Hypothesis
) -> tuple[elo.EloEstimate, float]:
    """The estimate, whose interval also holds the plain one, and the likelihood of superiority."""
    plain, plain_los = elo.difference(counts), elo.superiority(counts)
    pairs, (mean, variance) = sum(counts), mean_and_variance(counts)
    if not variance:
        return plain, plain_los
    # In standard deviations of a pair's score, from halfway between the hypotheses.
    deviation, side = math.sqrt(variance), 1 if accepted == "H1" else -1
    middle = (_score(test, test.elo0, deviation) + _score(test, test.elo1, deviation)) / 2
    reached = side * pairs * (mean - middle) / deviation
    if reached <= 0:
        return plain, plain_los
    other = reached * (-test.limits[0] / test.limits[1]) ** side

    def chance_of_better(lead: float) -> float:
        drift = side * (elo.expected_score(lead) - middle) / deviation
        sooner = _chance_to_reach(reached, other, drift, pairs)
        return sooner if side > 0 else 1 - sooner

    low, median, high = (
        elo.tidy(elo.crossing(chance_of_better, chance, -elo.HORIZON, elo.HORIZON))
        for chance in (0.025, 0.5, 0.975)
    )
    interval = min(low, plain.interval[0]), plain.interval[1]
    if side < 0:
        interval = plain.interval[0], max(high, plain.interval[1])
    los = min(plain_los, 1 - chance_of_better(0), key=lambda chance: abs(chance - 0.5))
    return elo.EloEstimate(min(max(median, interval[0]), interval[1]), interval), round(los, 6)


def _score(test: Sprt, lead: float, deviation: float) -> float:
    if test.model == "normalized":
        return 0.5 + lead / elo.NORMALIZED_ELO_PER_SIGNAL * math.sqrt(2) * deviation
    return elo.expected_score(lead)


def _chance_to_reach(goal: float, other: float, drift: float, time: float) -> float:
    """That a motion from 0 is at `goal` by `time`, and not at `-other` before: by reflections."""
    total, speed = 0.0, abs(drift)
    for turn in range(-REFLECTIONS, REFLECTIONS + 1):
        image = goal + 2 * turn * (goal + other)
        for way in (-1, 1):
            tail = math.erfc((abs(image) + way * speed * time) / math.sqrt(2 * time)) / 2
            if tail > _NEGLIGIBLE:
                exponent = drift * goal + way * speed * abs(image) + math.log(tail)
                total += math.copysign(math.exp(exponent), image)
    return min(max(total, 0.0), 1.0)
