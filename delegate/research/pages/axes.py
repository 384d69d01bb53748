"""An axis of a figure: from a value to its pixel, and the round values to label."""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

MOST_GAPS = 6


class Axis(NamedTuple):
    low: float
    high: float
    """On a log axis, both are powers of ten."""
    start: float
    end: float
    """The pixels of `low` and `high`."""
    is_log: bool = False

    @classmethod
    def around(
        cls, values: Sequence[float], start: float, end: float, is_log: bool = False
    ) -> "Axis":
        low, high = min(values), max(values)
        if is_log:
            low, high = math.log10(low), math.log10(high)
        size = max(abs(low), abs(high))
        # Values that are all alike, or differ only by rounding, still get an axis with a length.
        margin = max(high / 16 - low / 16, size * 1e-9) if high > low else size / 10
        margin = max(margin, 1e-300) if size else 1
        most = sys.float_info.max
        return cls(max(low - margin, -most), min(high + margin, most), start, end, is_log)

    def pixel(self, value: float) -> float:
        """An infinite value lies at the edge."""
        value = math.log10(value) if self.is_log else value
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        """Round values: 1, 2 or 5 times a power of ten, or that far apart."""
        if not self.is_log:
            return _evenly(self.low, self.high)
        low, high = max(self.low, -300), min(self.high, 300)
        if high - low < 1:
            return _evenly(10**low, 10**high) if low < high else []
        if high - low > 2:
            return [10.0**power for power in _evenly(low, high) if power.is_integer()]
        powers = range(math.floor(low), math.ceil(high))
        round_ones = (times * 10.0**power for power in powers for times in (1, 2, 5))
        return [value for value in round_ones if low <= math.log10(value) <= high]


def _evenly(low: float, high: float) -> list[float]:
    least = high / MOST_GAPS - low / MOST_GAPS
    power = 10.0 ** math.floor(math.log10(least))
    gap = next((times * power for times in (1, 2, 5) if times * power >= least), 10 * power)
    return [n * gap for n in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
