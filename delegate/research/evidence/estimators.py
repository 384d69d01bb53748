"""From a run's records to one test's estimate, or to the reason why it has none."""

import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from delegate.research.design.registration import Design
from delegate.research.design.tests import Test
from delegate.research.evidence import matches, ratings
from delegate.research.evidence.records import Record, StepRecord
from delegate.research.statistics.intervals import (
    Estimate,
    difference,
    mean,
    of_share,
    over_seeds,
    weighted_sum,
    widened,
)

Cells = Mapping[tuple[str, int], Record]

ROUNDING = 1e-12
"""Values that agree to this share of their size differ by the arithmetic alone."""


class Critical(NamedTuple):
    """How many standard errors an interval reaches, at one level."""

    student: float
    """For errors that are estimated from the seeds."""
    normal: float


class Measured(NamedTuple):
    estimate: Estimate | None
    withheld: str | None = None
    """Why there is no interval."""


@dataclass(frozen=True)
class Sample:
    """What the tested step gave for some seeds."""

    design: Design
    test: Test
    cells: Cells
    seeds: Sequence[int]

    @cached_property
    def arms(self) -> list[list[StepRecord]]:
        step = self.test.step
        return [[self.cells[arm, s].steps[step] for s in self.seeds] for arm in self.test.arms]

    @property
    def is_match(self) -> bool:
        return self._kinds == {matches.MATCH} and self.test.name in matches.METRICS

    @cached_property
    def tallies(self) -> list[list[matches.MatchTally]]:
        return [[matches.tally_of(done, self.test.name) for done in arm] for arm in self.arms]

    @cached_property
    def figures(self) -> list[list[float]]:
        """Each arm's metric, seed by seed."""
        name = self.test.name
        if self.is_match:
            return [[matches.value_of([one], name) for one in arm] for arm in self.tallies]
        return [[read(done, name) for done in arm] for arm in self.arms]

    @cached_property
    def values(self) -> list[float]:
        """What the test is about, seed by seed, on the scale on which it is averaged."""
        return [self.test.combined(figures) for figures in zip(*self.figures, strict=True)]

    def without_repeats(self) -> "Sample":
        """Seeds that gave the very same figures are one observation, unless they are all alike."""
        if self.doubt or self.is_match or self.test.exact:
            return self
        if len({*self.values}) in (1, len(self.seeds)):
            return self
        first: dict[object, int] = {}
        for seed, *steps in zip(self.seeds, *self.arms, strict=True):
            values = [read(done, self.test.name) for done in steps]
            figures = *values, *(value for done in steps for value in done.metrics.values())
            first.setdefault(seed if all(map(_is_countable, values)) else figures, seed)
        return replace(self, seeds=list(first.values()))

    @cached_property
    def doubt(self) -> str | None:
        """Why its values cannot be trusted, as those of an unsound rating cannot."""
        if self.test.log and any(figure <= 0 for arm in self.figures for figure in arm):
            return (
                f"{self.test.metric} is not always above 0, so it has no logarithm. Remove `log`."
            )
        if self.test.trend and self.is_match and self.test.name == "elo":
            return matches.doubt_about_a_slope([each for arm in self.tallies for each in arm])
        return ratings.doubt_about([done for arm in self._ratings() for done in arm])

    def measured(self, critical: Critical) -> Measured:
        if self.doubt:
            return Measured(None, self.doubt)
        if self.design.unit == "games":
            return self._over_games(critical.normal)
        if self.is_match and not self.test.trend:
            return self._over_matches(critical)
        estimate, withheld = self._over_seeds(critical)
        assert estimate
        if not estimate.has_interval:
            return Measured(Estimate(self.test.unscaled(estimate.value)), withheld)
        if self.is_match:
            estimate = estimate.covering(self._slope_over_games(estimate.value, critical.normal))
        return Measured(Estimate(*map(self.test.unscaled, estimate)), withheld)

    @property
    def _kinds(self) -> set[str]:
        return {self.design.arms[arm][self.test.step]["kind"] for arm in self.test.arms}

    def _settings(self, key: str) -> list[object]:
        return [self.design.arms[arm][self.test.step].get(key) for arm in self.test.arms]

    def _ratings(self) -> list[list[StepRecord]]:
        return self.arms if ratings.RATE in self._kinds and self.test.name == "elo" else []

    def _over_seeds(self, critical: Critical) -> Measured:
        """On the averaged scale."""
        arms, weights = [[*map(self.test.scaled, arm)] for arm in self.figures], self.test.weights
        size = max(abs(value) for arm in arms for value in arm)
        if self.test.log:
            size = max(size, 1)  # A logarithm near 0 is still rounded as its number was.
        rounding = ROUNDING * size * max(map(abs, weights))
        varies = any(max(arm) - min(arm) > ROUNDING * size for arm in arms)
        if max(self.values) - min(self.values) > rounding:
            estimate = over_seeds(self.values, critical.student)
        elif len(arms) > 1 and varies and not self.test.exact:
            # Counts can differ alike on a few seeds by chance, so the pairing is not relied on.
            estimate = weighted_sum([over_seeds(arm, critical.student) for arm in arms], weights)
        else:
            return self._unvarying(mean(self.values), rounding)
        if len(arms) == 1 and {*self.figures[0]} == {0, 1}:
            # Successes and failures are far from normal, and Student's interval is too narrow.
            estimate = of_share(estimate.value, len(self.seeds), critical.normal, slack=0.5)
        if self._ratings() and self._kinds == {ratings.RATE} and None in self._settings("anchor"):
            estimate = ratings.with_ladder_error(estimate, self.arms, weights, critical.normal)
        return Measured(estimate)

    def _unvarying(self, value: float, rounding: float) -> Measured:
        if not self.test.exact:
            return Measured(
                Estimate(value),
                f"{self.test.subject} is the same for every seed, which is one observation. Make "
                "the steps use their seed, or give the test `exact = true` if the measure is so.",
            )
        if abs(value - (threshold := self.test.scaled(self.test.threshold))) <= rounding:
            value = threshold
        return Measured(Estimate(value, value, value))

    def _slope_over_games(self, slope: float, critical: float) -> Estimate:
        """The narrowest interval that the number of games allows."""
        arms = [matches.over_points(tallies, self.test.name, critical) for tallies in self.tallies]
        value, low, high = weighted_sum(arms, self.test.weights)
        return Estimate(slope, slope - (value - low), slope + (high - value))

    def _over_matches(self, critical: Critical) -> Measured:
        estimate = matches.over_matches(self.tallies, self.test.name, *critical)
        for arm, book in zip(self.arms, self._settings("book"), strict=True):
            # A record of format 1 has no hash of the moves. Only a book of one's own repeats them.
            if (book or arm[0].artifacts) and all(_is_repeat(done, arm[0]) for done in arm):
                return Measured(
                    Estimate(estimate.value),
                    "every seed played the same games, which are one observation. Use a book "
                    "with more openings than a match has pairs.",
                )
        return Measured(estimate)

    def _over_games(self, critical: float) -> Measured:
        name, sides = self.test.name, []
        for index, (done,) in enumerate(self.arms):
            own = own_interval(done, name)
            tally = self.tallies[index][0] if self.is_match else None
            if tally and (tally.is_lopsided or tally.unfinished):
                sides.append(matches.over_points(self.tallies[index], name, critical))
            elif own.low < own.value < own.high or (self.test.exact and len({*own}) == 1):
                sides.append(widened(own, critical))
            else:
                reason = f"{name}_low and {name}_high do not lie on either side of {name}."
                return Measured(Estimate(self.values[0]), reason)
        return Measured(difference(sides[0], sides[1]) if len(sides) == 2 else sides[0])


def own_interval(done: StepRecord, metric: str) -> Estimate:
    return Estimate(*(read(done, metric + end) for end in ("", "_low", "_high")))


def read(done: StepRecord, metric: str) -> float:
    value = done.value(metric)
    if value is None:
        raise KeyError(metric)
    return value


def _is_repeat(done: StepRecord, other: StepRecord) -> bool:
    return done.metrics == other.metrics and done.artifacts == other.artifacts


def _is_countable(value: float) -> bool:
    """Like a count, a share of a test set or a rounded figure, which may well repeat by chance."""
    exact = Fraction(value)
    if math.isclose(value, exact.limit_denominator(100_000), rel_tol=1e-14):
        return True
    in_float32 = array("f", [round(value, 4), float(exact.limit_denominator(1000))])
    return value in in_float32
