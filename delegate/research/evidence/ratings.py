"""Intervals for ratings, and when a rating may decide nothing."""

import math
from collections.abc import Sequence
from itertools import product

from delegate.research.evidence.records import StepRecord
from delegate.research.statistics.intervals import Z95, Estimate, mean

RATE = "rate"
ORIGIN = 1800
"""The rating from which the ladder's rungs are measured, upwards and downwards."""

_WORDS_OF_DOUBT = ("not a sound rating", "anchors disagree")
"""A record of format 1 has no metric `sound`, and says so in a warning."""


def doubt_about(ratings: Sequence[StepRecord]) -> str | None:
    """Why they give no figure."""
    if all(map(_is_sound, ratings)):
        return None
    return (
        "the rating is not sound, because no anchor was near the player's strength or the anchors "
        "disagree. Rate it against one near anchor, or test a match's Elo."
    )


def with_ladder_error(
    estimate: Estimate,
    arms: Sequence[Sequence[StepRecord]],
    weights: Sequence[float],
    normal: float,
) -> Estimate:
    """Every seed is rated on the same ladder, so more seeds do not shrink the ladder's error."""
    errors = [mean([_ladder_error(done) for done in ratings]) for ratings in arms]
    sides = [mean([done.metrics["elo"] for done in ratings]) > ORIGIN for ratings in arms]
    # Two arms on one side of the origin share the links up to the nearer of them.
    variance = math.fsum(
        weights[one] * weights[other] * min(errors[one], errors[other]) ** 2
        for one, other in product(range(len(arms)), repeat=2)
        if sides[one] == sides[other]
    )
    error = math.sqrt(max(variance, 0))
    reach = math.hypot(estimate.high - estimate.value, error * normal / Z95)
    return Estimate(estimate.value, estimate.value - reach, estimate.value + reach)


def _ladder_error(done: StepRecord) -> float:
    """A record of format 1 lacks it, but includes it in each side of the rating's interval."""
    elo, low, high = (done.metrics[name] for name in ("elo", "elo_low", "elo_high"))
    return done.metrics.get("ladder_error", min(elo - low, high - elo))


def _is_sound(done: StepRecord) -> bool:
    warnings = " ".join(done.warnings)
    return bool(done.metrics.get("sound", not any(words in warnings for words in _WORDS_OF_DOUBT)))
