"""How wide a design's intervals are, and what it can detect."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

from delegate.research.design.definition import Unit
from delegate.research.design.registration import Design, Rule
from delegate.research.evidence import matches
from delegate.research.statistics.levels import (
    CONFIDENCE,
    level_of,
    normal_critical,
    student_critical,
)

POWER = 0.8
ELO_SLOPE = math.log(10) / 400
"""The change in the logarithm of the odds, for one Elo."""

_NORMAL = NormalDist()
_TAIL = 8
"""Standard deviations beyond which a normal distribution holds nothing that matters."""


@dataclass(frozen=True)
class Power:
    """Effects are distances past the threshold, in standard deviations of one seed's value."""

    unit: Unit
    seeds: int
    tests: int
    attempt: int = 1

    @property
    def false_support(self) -> float:
        """How often a test counts as `supported` when the truth lies on its threshold."""
        return level_of(self.attempt, self.tests)

    @property
    def critical(self) -> float:
        if self.unit == "games":
            return round(normal_critical(self.false_support), 9)
        return round(student_critical(self.false_support, self.seeds - 1), 9)

    def chance(self, effect: float) -> float:
        """Of the verdict `supported`."""
        if self.unit == "games":
            return _NORMAL.cdf(effect - self.critical)
        return _student_exceeds(self.critical, self.seeds - 1, effect * math.sqrt(self.seeds))

    @property
    def detectable(self) -> float:
        """The effect that is supported four times in five."""
        if self.unit == "games":
            return self.critical + _NORMAL.inv_cdf(POWER)
        return _least_detected(self.chance, self.critical + _TAIL, tolerance=self.critical * 1e-7)


def rule_of(design: Design) -> Rule | None:
    if design.is_exploratory:
        return None
    power = Power(design.unit, len(design.seeds), len(design.tests))
    return Rule(confidence=CONFIDENCE, critical=power.critical)


@dataclass(frozen=True)
class MatchPower:
    """For a test that one match's Elo is above a threshold. Distances are in Elo.

    Games say less, the more lopsided a match is, and a few of them cannot show a large lead.
    """

    power: Power
    threshold: float
    pairs: int
    noise: float
    """The standard deviation of one match's Elo, between equal players."""
    between: float
    """That of the true Elo, from seed to seed."""

    def chance(self, distance: float) -> float:
        """The lesser of the chances to pass the interval over seeds, and that over all games."""
        leads = (self.threshold, self.threshold + distance)
        edge, true = (
            matches.score_at(min(max(x, -matches.HORIZON), matches.HORIZON)) for x in leads
        )
        at_edge, at_truth = edge * (1 - edge), true * (1 - true)
        trials = (2 / ELO_SLOPE / self.noise) ** 2
        spread = math.hypot(self.between * ELO_SLOPE * at_truth, math.sqrt(at_truth / trials))
        by_seeds = self.power.chance((true - edge) / (spread * math.sqrt(at_edge / at_truth)))

        if matches.MatchTally(true, trials, 2 * self.pairs).is_lopsided:
            trials = self.pairs
        trials *= self.power.seeds
        normal = normal_critical(self.power.false_support)
        needed = edge + normal * math.sqrt(at_edge / trials) + 0.5 / trials
        if needed >= 1:
            return 0.0
        by_games = _NORMAL.cdf((true - needed) * math.sqrt(self.power.seeds) / spread)
        # Seeds that are all swept do not differ, so the interval over them is no obstacle.
        all_swept = true ** (2 * self.pairs * self.power.seeds)
        return min(max(by_seeds, all_swept), by_games)

    @property
    def detectable(self) -> float | None:
        """The distance that is supported four times in five, if any is."""
        furthest = matches.HORIZON - self.threshold
        if self.chance(furthest) < POWER:
            return None
        return _least_detected(self.chance, furthest, tolerance=0.01)


def _least_detected(chance: Callable[[float], float], high: float, tolerance: float) -> float:
    """The least effect whose chance reaches `POWER`, given a `high` one whose chance does."""
    low = 0.0
    while high - low > tolerance:
        middle = (low + high) / 2
        low, high = (middle, high) if chance(middle) < POWER else (low, middle)
    return high


# scipy has this, but would more than treble the size of the light install.
def _student_exceeds(critical: float, freedom: int, shift: float) -> float:
    """The chance that a noncentral t, which is (Z + shift) / S, exceeds `critical`.

    It is the normal chance that Z + shift exceeds critical * S, averaged over the density of S.
    """
    half = freedom / 2
    log_scale = math.log(2) + half * math.log(half) - math.lgamma(half)

    def weighted(s: float) -> float:
        density = math.exp(log_scale + (freedom - 1) * math.log(s) - half * s * s)
        return density * _NORMAL.cdf(shift - critical * s)

    # The normal chance may fall from 1 to 0 within a sliver of S, so that stretch is summed apart.
    reach = _TAIL / math.sqrt(freedom)
    low, high = max(1 - reach, 1e-12), 1 + reach
    falls, ends = (min(max((shift + z) / critical, low), high) for z in (-_TAIL, _TAIL))
    return min(_simpson(weighted, low, falls) + _simpson(weighted, falls, ends), 1.0)


def _simpson(function: Callable[[float], float], low: float, high: float) -> float:
    steps = 128
    width = (high - low) / steps
    values = [function(low + step * width) for step in range(steps + 1)]
    return width / 3 * (values[0] + 4 * sum(values[1::2]) + 2 * sum(values[2:-1:2]) + values[-1])
