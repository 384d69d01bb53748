"""A rating from games against anchors. Nothing here needs more than the games and their tags."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from delegate.runtime.errors import InputError
from training.arena import elo
from training.arena.elo import Bound
from training.arena.likelihood import Counts
from training.arena.pgn import Pair
from training.arena.scorecard import Scorecard
from training.arena.standing import Side

ORIGIN = 1800
NEAR = 400
"""Past this difference, the logistic curve is more of an assumption than a measurement."""


class Step(NamedTuple):
    """One link of the ladder: how far `rung` stands above the rung before it, at 95%."""

    rung: int
    gap: float
    error: float


Chain = tuple[Step, ...]


class Anchor(NamedTuple):
    uci_elo: int
    origin: int
    """The label that is taken at its word."""
    chain: Chain
    """From the origin to this anchor."""

    @property
    def place(self) -> float:
        return elo.tidy(self.origin + sum(step.gap for step in self.chain))

    @property
    def error(self) -> float:
        return elo.tidy(math.hypot(*(step.error for step in self.chain)))

    def to_tags(self) -> dict[str, str]:
        steps = (f"{step.rung}:{step.gap:+}:{step.error}" for step in self.chain)
        return {"Ladder": " ".join([str(self.origin), *steps])}

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> "Anchor":
        origin, *steps = tags["Ladder"].split()
        fields = (step.split(":") for step in steps)
        chain = tuple(Step(int(rung), float(gap), float(error)) for rung, gap, error in fields)
        return cls(chain[-1].rung if chain else int(origin), int(origin), chain)


@dataclass(frozen=True)
class AnchorResult:
    uci_elo: int
    setup: str
    place: float
    wins: int
    draws: int
    losses: int
    elo: float
    """The rating that this anchor alone gives."""
    interval: tuple[float, float]
    bound: Bound | None
    used: bool


@dataclass(frozen=True)
class Rating:
    player: Side
    elo: float
    interval: tuple[float, float]
    """At 95%, with the ladder's error."""
    bound: Bound | None
    scale: str
    ladder_error: float
    games: int
    distinct_games: int
    counted_pairs: int
    anchors: list[AnchorResult]
    endings: dict[str, int]
    faults: list[str]
    warnings: list[str]


def common_scale(ratings: Iterable[Rating]) -> None:
    """Call before comparing ratings: refuses those that were not measured on one scale."""
    scales = sorted({rating.scale for rating in ratings})
    if len(scales) > 1:
        raise InputError(
            f"Ratings on different scales cannot be compared: {' and '.join(map(repr, scales))}. "
            "Rate again with one Stockfish version and one anchor."
        )


def near_anchors(evidence: Mapping[Anchor, Counts]) -> dict[Anchor, Counts]:
    """The anchors near the player's strength, or else the nearest."""
    rough = elo.fit([(anchor.place, counts) for anchor, counts in evidence.items()]).elo
    reach = max(NEAR, min(abs(anchor.place - rough) for anchor in evidence))
    return {a: counts for a, counts in evidence.items() if abs(a.place - rough) <= reach}


def estimate(evidence: Mapping[Anchor, Counts]) -> tuple[elo.Estimate, float]:
    """The rating with the ladder's error in its interval, and that error alone."""
    played = elo.fit([(anchor.place, counts) for anchor, counts in evidence.items()])
    ladder = _ladder_error(evidence, played.elo)
    low, high = played.interval
    if played.bound == "lower":
        low = elo.tidy(low - ladder)
        return elo.Estimate(low, (low, high), "lower"), ladder
    if played.bound == "upper":
        high = elo.tidy(high + ladder)
        return elo.Estimate(high, (low, high), "upper"), ladder
    below, above = math.hypot(played.elo - low, ladder), math.hypot(high - played.elo, ladder)
    interval = elo.tidy(played.elo - below), elo.tidy(played.elo + above)
    return elo.Estimate(played.elo, interval), ladder


def _ladder_error(evidence: Mapping[Anchor, Counts], rating: float) -> float:
    """A link's error moves every anchor beyond it, and the rating by those anchors' weight."""
    weights = {}
    for anchor, counts in evidence.items():
        score = elo.expected_score(rating - anchor.place)
        weights[anchor] = sum(counts) * score * (1 - score)
    total = sum(weights.values()) or 1
    shifts: defaultdict[int, float] = defaultdict(float)
    for anchor, weight in weights.items():
        for step in anchor.chain:
            shifts[step.rung] += step.error * weight / total
    return elo.tidy(math.hypot(*shifts.values()))


def by_anchor(pairs: Iterable[Pair]) -> dict[Anchor, list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[Anchor.from_tags(pair[0].tags)].append(pair)
    return dict(sorted(groups.items()))


def rating_of(pairs: Sequence[Pair]) -> Rating:
    groups = by_anchor(pairs)
    cards = {anchor: Scorecard(group) for anchor, group in groups.items()}
    used = near_anchors({anchor: card.evidence for anchor, card in cards.items()})
    overall, ladder_error = estimate(used)
    anchors = [
        AnchorResult(
            anchor.uci_elo,
            groups[anchor][0][0].tags["SetupB"],
            anchor.place,
            wins=card.results[2],
            draws=card.results[1],
            losses=card.results[0],
            **vars(estimate({anchor: card.evidence})[0]),
            used=anchor in used,
        )
        for anchor, card in cards.items()
    ]
    whole, tags = Scorecard(pairs), pairs[0][0].tags
    return Rating(
        player=Side(tags["White"], tags["SetupA"]),
        **vars(overall),
        scale=tags["Scale"],
        ladder_error=ladder_error,
        games=whole.games,
        distinct_games=whole.distinct_games,
        counted_pairs=sum(cards[anchor].counted_pairs for anchor in used),
        anchors=anchors,
        endings=dict(whole.endings.most_common()),
        faults=whole.faults,
        warnings=whole.warnings() + _doubts(overall, [each for each in anchors if each.used]),
    )


def _doubts(overall: elo.Estimate, used: Sequence[AnchorResult]) -> list[str]:
    doubts = []
    distance = min(abs(anchor.place - overall.elo) for anchor in used)
    if distance > NEAR or overall.bound:
        doubts.append(
            "No anchor was near this player's strength, so the figure is only a distance from "
            f"UCI_Elo {' and '.join(str(anchor.uci_elo) for anchor in used)}, not a sound rating."
        )
    if max(anchor.interval[0] for anchor in used) > min(anchor.interval[1] for anchor in used):
        doubts.append("The anchors disagree about this player by more than their intervals allow.")
    return doubts
