"""The figures that games of format 1 were reported with, so that records of them can be audited.

No match adds to such games. A sweep's figure was its bound, a rating was the likelihood's peak over
the anchors near it, and neither the ply cap nor an early stop changed an estimate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from training.arena.results.match_result import MatchResult, match_result
from training.arena.results.pgn import Pair
from training.arena.results.rating import NEAR, Anchor, Rating, cards_of, rating_from, with_ladder
from training.arena.results.scorecard import Scorecard
from training.arena.statistics import elo
from training.arena.statistics.elo import EloEstimate
from training.arena.statistics.likelihood import Counts


def match_as_reported(pairs: Sequence[Pair]) -> MatchResult:
    result = match_result(pairs)
    evidence = Scorecard(pairs[: result.games // 2]).evidence
    estimate = _at_bound(elo.difference(evidence))
    return replace(result, **vars(estimate), los=elo.superiority(evidence))


def rating_as_reported(pairs: Sequence[Pair]) -> Rating:
    cards = cards_of(pairs)
    rough = _likeliest({anchor: card.evidence for anchor, card in cards.items()}).elo
    reach = max(NEAR, min(abs(anchor.place - rough) for anchor in cards))
    used = [anchor for anchor in cards if abs(anchor.place - rough) <= reach]
    return rating_from(pairs, used, _estimate)


def _estimate(cards: Mapping[Anchor, Scorecard]) -> tuple[EloEstimate, float]:
    evidence = {anchor: card.evidence for anchor, card in cards.items()}
    estimate, ladder_error = with_ladder(_likeliest(evidence), evidence)
    return _at_bound(estimate), ladder_error


def _likeliest(evidence: Mapping[Anchor, Counts]) -> EloEstimate:
    return elo.likeliest([(anchor.place, counts) for anchor, counts in evidence.items()])


def _at_bound(estimate: EloEstimate) -> EloEstimate:
    low, high = estimate.interval
    return replace(estimate, elo={"lower": low, "upper": high, None: estimate.elo}[estimate.bound])
