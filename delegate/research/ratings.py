"""Intervals for ratings, and when a rating may decide nothing."""

import math
from collections.abc import Sequence

from delegate.research.intervals import Z95, Estimate, mean
from delegate.research.records import Done

RATE = "rate"
ORIGIN = 1800
"""The rating from which the ladder's rungs are measured, upwards and downwards."""

_DOUBTS = {
    "not a sound rating": (
        "no anchor was near the player's strength, so its rating is not sound. Rate it against a "
        "nearer one, or test a match's Elo."
    ),
    "anchors disagree": "the anchors disagree about the player, so its rating is not sound.",
}
"""By words of the warning that a rating leaves in its record."""


def doubt_about(ratings: Sequence[Done]) -> str | None:
    """Why they give no figure."""
    warnings = " ".join(warning for done in ratings for warning in done.warnings)
    return next((doubt for words, doubt in _DOUBTS.items() if words in warnings), None)


def with_ladder_error(
    estimate: Estimate, arms: Sequence[Sequence[Done]], normal: float
) -> Estimate:
    """Every seed is rated on the same ladder, so more seeds do not shrink the ladder's error."""
    errors = [mean([_ladder_error(done) for done in ratings]) for ratings in arms]
    sides = {mean([done.metrics["elo"] for done in ratings]) > ORIGIN for ratings in arms}
    if len(arms) == 2 and len(sides) == 1:
        # The links that both arms rest on drop out of their difference.
        error = math.sqrt(abs(errors[0] ** 2 - errors[1] ** 2))
    else:
        error = math.hypot(*errors)
    reach = math.hypot(estimate.high - estimate.value, error * normal / Z95)
    return Estimate(estimate.value, estimate.value - reach, estimate.value + reach)


def _ladder_error(done: Done) -> float:
    """A record of format 1 lacks it, but includes it in each side of the rating's interval."""
    elo, low, high = (done.metrics[name] for name in ("elo", "elo_low", "elo_high"))
    return done.metrics.get("ladder_error", min(elo - low, high - elo))
