"""The error rate that each attempt at a prediction may spend, and the intervals that keep to it."""

import functools
import math
from statistics import NormalDist

CONFIDENCE = 0.95


def level_of(attempt: int, tests: int) -> float:
    """How often a test may be supported, and how often refuted, with the truth on its threshold.

    The first attempt spends 2.5%. All later ones share another 2.5%, because the sum of
    1 / (k * (k - 1)) from k = 2 is 1. No number of attempts passes 5%, even on the same data.
    """
    return (1 - CONFIDENCE) / (2 * tests * max(attempt * (attempt - 1), 1))


def normal_critical(level: float) -> float:
    return -NormalDist().inv_cdf(level)


# scipy has this, but is slow to import, and too big for the light install.
@functools.cache
def student_critical(level: float, freedom: int) -> float:
    """The value that Student's t exceeds with the chance `level`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, freedom) < 1 - 2 * level else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """The chance that |t| is below sqrt(freedom) * tan(angle), which is a finite series."""
    is_odd = freedom % 2 == 1
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(freedom % 2, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    return 2 / math.pi * (angle + series) if is_odd else series
