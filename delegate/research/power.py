"""How wide a design's intervals are, and what it can detect."""

import math
from dataclasses import dataclass

from scipy import special

from delegate.research.definition import Unit

CONFIDENCE = 0.95
POWER = 0.8


@dataclass(frozen=True)
class Power:
    """Effects are distances past the threshold, in standard deviations of one seed's value."""

    unit: Unit
    seeds: int
    tests: int

    @property
    def false_support(self) -> float:
        """How often a test is `supported` when the truth lies on its threshold."""
        return (1 - CONFIDENCE) / (2 * self.tests)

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
