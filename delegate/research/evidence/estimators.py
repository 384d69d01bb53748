"""From a run's records to one test's estimate, or to the reason why it has none."""

import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from delegate.research.design.definition import Test
from delegate.research.design.registration import Design
from delegate.research.evidence import matches, ratings
from delegate.research.evidence.records import Record, StepRecord
from delegate.research.statistics.intervals import (
    Estimate,
    difference,
    mean,
    of_share,
    over_seeds,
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
    def values(self) -> list[float]:
        """What the test is about, seed by seed."""
        name = self.test.name
        if self.is_match:
            return paired([[matches.value_of([one], name) for one in arm] for arm in self.tallies])
        return paired([[read(done, name) for done in arm] for arm in self.arms])

    def without_repeats(self) -> "Sample":
        """Seeds that gave the very same figures are one observation, unless they are all alike."""
        if len({*self.values}) in (1, len(self.seeds)) or self.is_match or self.test.exact:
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
        return ratings.doubt_about([done for arm in self._ratings() for done in arm])

    def measured(self, critical: Critical) -> Measured:
        if self.doubt:
            return Measured(None, self.doubt)
        if self.design.unit == "games":
            return self._over_games(critical.normal)
        return self._over_matches(critical) if self.is_match else self._over_seeds(critical)

    @property
    def _kinds(self) -> set[str]:
        return {self.design.arms[arm][self.test.step]["kind"] for arm in self.test.arms}

    def _settings(self, key: str) -> list[object]:
        return [self.design.arms[arm][self.test.step].get(key) for arm in self.test.arms]

    def _ratings(self) -> list[list[StepRecord]]:
        return self.arms if ratings.RATE in self._kinds and self.test.name == "elo" else []

    def _over_seeds(self, critical: Critical) -> Measured:
        arms = [[read(done, self.test.name) for done in arm] for arm in self.arms]
        rounding = ROUNDING * max(abs(value) for arm in arms for value in arm)
        if max(self.values) - min(self.values) > rounding:
            estimate = over_seeds(self.values, critical.student)
        elif len(arms) == 2 and max(arms[0]) - min(arms[0]) > rounding and not self.test.exact:
            # Counts can differ alike on a few seeds by chance, so the pairing is not relied on.
            own, other = (over_seeds(arm, critical.student) for arm in arms)
            estimate = difference(own, other)
        else:
            return self._unvarying(mean(self.values), rounding)
        if len(arms) == 1 and {*arms[0]} == {0, 1}:
            # Successes and failures are far from normal, and Student's interval is too narrow.
            estimate = of_share(estimate.value, len(self.seeds), critical.normal, slack=0.5)
        if self._ratings() and self._kinds == {ratings.RATE} and None in self._settings("anchor"):
            estimate = ratings.with_ladder_error(estimate, self.arms, critical.normal)
        return Measured(estimate)

    def _unvarying(self, value: float, rounding: float) -> Measured:
        if not self.test.exact:
            return Measured(
                Estimate(value),
                f"{self.test.subject} is the same for every seed, which is one observation. Make "
                "the steps use their seed, or give the test `exact = true` if the measure is so.",
            )
        if abs(value - self.test.threshold) <= rounding:
            value = self.test.threshold
        return Measured(Estimate(value, value, value))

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


def paired(arms: Sequence[Sequence[float]]) -> list[float]:
    """One arm's values, or the first's minus the second's."""
    if len(arms) == 1:
        return list(arms[0])
    return [own - other for own, other in zip(*arms, strict=True)]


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
