"""A test as a picture: each seed, the interval and the threshold."""

import math
import sys
from typing import NamedTuple

from delegate.research.evidence.verdicts import Finding
from delegate.runtime.templates import render

LEFT, RIGHT = 120, 630
"""Where the axis begins and ends, in pixels."""
MOST_GAPS = 6


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: list[float]) -> "Axis":
        low, high = min(values), max(values)
        size = max(abs(low), abs(high))
        # Values that are all alike, or differ only by rounding, still get an axis with a length.
        margin = max(high / 16 - low / 16, size * 1e-9) if high > low else size / 10
        margin = max(margin, 1e-300) if size else 1
        return cls(max(low - margin, -sys.float_info.max), min(high + margin, sys.float_info.max))

    def pixel(self, value: float) -> float:
        """An infinite value lies at the edge."""
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return round(LEFT + min(max(share, 0), 1) * (RIGHT - LEFT), 1)

    def ticks(self) -> list[float]:
        """Round values, which lie 1, 2 or 5 times a power of ten apart."""
        least = self.high / MOST_GAPS - self.low / MOST_GAPS
        power = 10.0 ** math.floor(math.log10(least))
        gap = next((times * power for times in (1, 2, 5) if times * power >= least), 10 * power)
        return [n * gap for n in range(math.ceil(self.low / gap), math.floor(self.high / gap) + 1)]


# A plotting library would more than treble the size of the light install.
def draw(runs: dict[str, Finding]) -> bytes:
    """An SVG with a row for each run of one test."""
    test = next(iter(runs.values())).test
    shown = [test.threshold]
    for finding in runs.values():
        assert finding.estimate
        shown += [*finding.values, *finding.estimate]
    axis = Axis.around([value for value in shown if math.isfinite(value)])
    return render(
        "figure.svg", test=test, runs=runs, axis=axis, left=LEFT, right=RIGHT, inf=math.inf
    ).encode()
