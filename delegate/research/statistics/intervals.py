"""Estimates with their intervals, and the ways to make and combine them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from delegate.research.wording import format_number, with_interval

Z95 = 1.959963984540054


class Estimate(NamedTuple):
    """An end is infinite where the data set no limit."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    def __str__(self) -> str:
        if not self.has_interval:
            return f"{format_number(self.value)}, with no interval"
        if self.low == self.high:
            return f"exactly {self.value:,.12g}"
        if math.isinf(self.high):
            return f"at least {format_number(self.low)}"
        return (
            f"at most {format_number(self.high)}" if math.isinf(self.low) else with_interval(*self)
        )

    def covering(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high))


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def deviation(values: Sequence[float]) -> float:
    middle = mean(values)
    return math.sqrt(math.fsum((value - middle) ** 2 for value in values) / (len(values) - 1))


def over_seeds(values: Sequence[float], critical: float) -> Estimate:
    """Student's interval."""
    middle, reach = mean(values), critical * deviation(values) / math.sqrt(len(values))
    return Estimate(middle, middle - reach, middle + reach)


def over_games(arm: Estimate, against: Estimate, critical: float) -> Estimate:
    """The difference of two independent 95% intervals, widened to `critical`. Sides may differ."""
    return widened(difference(arm, against), critical)


def widened(at_95: Estimate, critical: float) -> Estimate:
    value, low, high = at_95
    factor = critical / Z95
    return Estimate(value, value - factor * (value - low), value + factor * (high - value))


def difference(arm: Estimate, against: Estimate, correlation: float = 0) -> Estimate:
    """Each end takes its error from the ends of the two intervals that would cause it."""

    def combined(one: float, other: float) -> float:
        if math.isinf(one) or math.isinf(other):
            return math.inf
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    value = arm.value - against.value
    below = combined(arm.value - arm.low, against.high - against.value)
    above = combined(arm.high - arm.value, against.value - against.low)
    return Estimate(value, value - below, value + above)


def weighted_sum(parts: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """Of independent estimates."""
    pairs = [(part, weight) for part, weight in zip(parts, weights, strict=True) if weight]
    value = math.fsum(weight * part.value for part, weight in pairs)
    moves = [sorted(w * (end - part.value) for end in (part.low, part.high)) for part, w in pairs]
    below, above = (math.hypot(*side) for side in zip(*moves, strict=True))
    return Estimate(value, value - below, value + above)


def of_share(share: float, trials: float, critical: float, slack: float = 0) -> Estimate:
    """Wilson's interval. `slack` is the continuity correction, in trials."""

    def lower_end(seen: float) -> float:
        seen, weight = max(seen - slack / trials, 0), critical**2 / trials
        root = math.sqrt(weight * (seen * (1 - seen) + weight / 4))
        return seen**2 / (seen + weight / 2 + root)

    return Estimate(share, lower_end(share), 1 - lower_end(1 - share))
