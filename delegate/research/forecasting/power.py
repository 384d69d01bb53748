"""How wide a design's intervals are, and what it can detect."""

import math
from dataclasses import dataclass

from scipy import special

from delegate.research.design.definition import Unit
from delegate.research.evidence import matches
from delegate.research.statistics.levels import CONFIDENCE, level_of, normal_critical

__all__ = ["CONFIDENCE", "POWER", "MatchPower", "Power"]

POWER = 0.8
ELO_SLOPE = math.log(10) / 400
"""The change in the logarithm of the odds, for one Elo."""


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
        level = 1 - self.false_support
        if self.unit == "games":
            return round(float(special.ndtri(level)), 9)
        return round(float(special.stdtrit(self.seeds - 1, level)), 9)

    def chance(self, effect: float) -> float:
        """Of the verdict `supported`."""
        if self.unit == "games":
            return float(special.ndtr(effect - self.critical))
        shift = effect * math.sqrt(self.seeds)
        missed = float(special.nctdtr(self.seeds - 1, shift, self.critical))
        # scipy gives NaN far out in either tail.
        return float(shift > self.critical) if math.isnan(missed) else 1 - missed

    @property
    def detectable(self) -> float:
        """The effect that is supported four times in five."""
        if self.unit == "games":
            return self.critical + float(special.ndtri(POWER))
        shift = special.nctdtrinc(self.seeds - 1, 1 - POWER, self.critical)
        return float(shift) / math.sqrt(self.seeds)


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
        edge, true = (matches.score_at(self.threshold + each) for each in (0, distance))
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
        by_games = float(special.ndtr((true - needed) * math.sqrt(self.power.seeds) / spread))
        # Seeds that are all swept do not differ, so the interval over them is no obstacle.
        all_swept = true ** (2 * self.pairs * self.power.seeds)
        return min(max(by_seeds, all_swept), by_games)

    @property
    def detectable(self) -> float | None:
        """The distance that is supported four times in five, if any is."""
        low, high = 0.0, matches.HORIZON - self.threshold
        if self.chance(high) < POWER:
            return None
        while high - low > 0.01:
            middle = (low + high) / 2
            low, high = (middle, high) if self.chance(middle) < POWER else (low, middle)
        return high
