"""Campaigns of simulated ideas, judged by the real rule. A pair's noise is 1."""

from typing import NamedTuple

from delegate.harness.terms import tickets
from delegate.harness.terms.metric import Claim

CLAIM = Claim(run="true", key="x", better="higher", by="0")


class Tried(NamedTuple):
    is_ticketed: bool
    lands: bool = False
    pairs: int = 0


def tried(gain, rng, draw=None):
    def pairs(count):
        return [[0, draw() if draw else rng.gauss(gain, 1)] for _ in range(count)]

    if tickets.screened(CLAIM, pairs(tickets.screen_size(CLAIM))).verdict != "clears":
        return Tried(False)
    seen = []
    for size in tickets.look_sizes(CLAIM):
        seen += pairs(size - len(seen))
        if (answer := tickets.judged(CLAIM, seen)[0]) != "open":
            return Tried(True, answer == "confirmed", size)
    raise AssertionError("The last look must decide.")


def campaign_by_tickets(gains, rng, draw=None):
    """The true gains of the ideas that land."""
    landed, used = [], 0
    for gain in gains:
        if tickets.tickets_left(used, len(landed)) <= 0:
            break
        result = tried(gain, rng, draw)
        used += result.is_ticketed
        if result.lands:
            landed.append(gain)
    return landed
