"""How likely some results are, if the true mean score is taken to be this or that.

`counts` holds how often each of evenly spaced scores from 0 to 1 came up: losses, draws and wins
of games, or the five scores of pairs. Nothing is assumed of the draw rate or of the openings: each
hypothesis is represented by the distribution that satisfies it and fits the counts best.
"""

import math
from collections.abc import Sequence

Counts = Sequence[float]

_TOLERANCE = 1e-12


def scores(counts: Counts) -> list[float]:
    return [index / (len(counts) - 1) for index in range(len(counts))]


def mean_and_variance(counts: Counts) -> tuple[float, float]:
    weighted = list(zip(counts, scores(counts), strict=True))
    mean = sum(count * score for count, score in weighted) / sum(counts)
    return mean, sum(count * (score - mean) ** 2 for count, score in weighted) / sum(counts)


def at_score(counts: Counts, score: float) -> float:
    """The log-likelihood of a true mean of `score`. It is 0 at the observed mean, else below."""
    offsets = [value - score for value in scores(counts)]
    return _log_likelihood(counts, offsets, _tilt(counts, offsets))


def at_signal(counts: Counts, signal: float) -> float:
    """The log-likelihood of a true mean `signal` standard deviations above a half.

    Every count must be positive. The constraint is not linear, so it is linearized around the last
    solution until that stops moving.
    """
    fitted = [1.0] * len(counts)
    likelihood = math.inf
    for _ in range(50):
        mean, variance = mean_and_variance(fitted)
        offsets = [
            value - 0.5 - signal * math.sqrt(variance) * (1 + (value - mean) ** 2 / variance) / 2
            for value in scores(counts)
        ]
        tilt = _tilt(counts, offsets)
        fitted = [n / (1 + tilt * offset) for n, offset in zip(counts, offsets, strict=True)]
        previous, likelihood = likelihood, _log_likelihood(counts, offsets, tilt)
        if abs(likelihood - previous) < 1e-7:
            break
    return likelihood


def _log_likelihood(counts: Counts, offsets: list[float], tilt: float) -> float:
    return -sum(n * math.log1p(tilt * x) for n, x in zip(counts, offsets, strict=True) if n)


def _tilt(counts: Counts, offsets: list[float]) -> float:
    """The `t` for which frequencies divided by `1 + t * offset` give the offsets a mean of zero.

    When no such `t` keeps every divisor positive, the best fit gives weight to an extreme score
    that never came up, and `t` is the end of its range. That is what bounds a clean sweep.
    """
    low, high, tilt = -1 / max(offsets), -1 / min(offsets), 0.0
    while True:
        terms = [(n, x / (1 + tilt * x)) for n, x in zip(counts, offsets, strict=True) if n]
        slope = sum(n * term for n, term in terms)
        if slope == 0:
            return tilt
        low, high = (tilt, high) if slope > 0 else (low, tilt)
        step = slope / sum(n * term * term for n, term in terms)
        if min(abs(step), high - low) < _TOLERANCE * (1 + abs(tilt)):
            return tilt
        tilt = tilt + step if low < tilt + step < high else (low + high) / 2
