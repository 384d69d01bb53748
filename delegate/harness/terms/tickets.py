"""The rule that bounds a campaign's false gains. It touches no process or file.

A confirmation passes a useless idea at most 0.5% of the time, over all its looks. A campaign starts
with ten, so one in which no idea helps lands anything at most 5% of the time. Each landing
earns ten more.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from delegate.harness.terms.metric import Claim, Gain, gain_at

TICKETS = 10
ERROR_RATE = 0.01
"""Of a two-sided interval, half of which lies on the side that lands."""
# With fewer, a metric of few distinct values could agree with itself by chance.
LEAST_FIRST_LOOK = 10
# A useless idea passes the screen one time in five.
_SCREEN_ERROR_RATE = 0.4


class Look(NamedTuple):
    multiple: int
    share: float
    """Of the error rate."""
    hopeless: float
    """It gives up unless an interval of this error rate clears. That only lowers the bound."""


LOOKS = (
    Look(1, 0.25, 0.999),
    Look(2, 0.2, 0.8),
    Look(4, 0.15, 0.6),
    Look(8, 0.1, 0.4),
    Look(16, 0.1, 0.25),
    Look(32, 0.1, 0.12),
    Look(64, 0.1, 0),
)
Answer = Literal["confirmed", "not confirmed", "open"]


def tickets_left(confirmations: int, landings: int) -> int:
    return TICKETS * (1 + landings) - confirmations


def screen_size(claim: Claim) -> int:
    return max(4, claim.repeats // 2)


def screened(claim: Claim, pairs: Sequence[Sequence[float]]) -> Gain:
    return gain_at(claim, pairs, _SCREEN_ERROR_RATE)


def look_sizes(claim: Claim) -> list[int]:
    return [look.multiple * max(claim.repeats, LEAST_FIRST_LOOK) for look in LOOKS]


def judged(claim: Claim, pairs: Sequence[Sequence[float]]) -> tuple[Answer, Gain]:
    """`pairs` has one of the `look_sizes`."""
    look = LOOKS[look_sizes(claim).index(len(pairs))]
    gain = gain_at(claim, pairs, ERROR_RATE * look.share)
    if gain.verdict == "clears":
        return "confirmed", gain
    has_hope = look.hopeless and gain_at(claim, pairs, look.hopeless).verdict == "clears"
    return "open" if has_hope else "not confirmed", gain
