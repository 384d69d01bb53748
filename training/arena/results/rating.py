"""A rating from games against anchors. Nothing here needs more than the games and their tags."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from delegate.runtime.errors import InputError
from training.arena.results.match_result import NOTHING_COUNTED, Side
from training.arena.results.pgn import Pair
from training.arena.results.rungs import Rung, nodes_of, parse_rung, rung_name, uci_elo_of
from training.arena.results.scorecard import Scorecard
from training.arena.statistics import elo
from training.arena.statistics.elo import Bound
from training.arena.statistics.likelihood import Counts

ORIGIN = 1800
NEAR = 400
"""Past this difference, the logistic curve is more of an assumption than a measurement."""


class Link(NamedTuple):
    """One link of the ladder: how far `rung` stands above the rung before it, at 95%."""

    rung: Rung
    gap: float
    error: float


Chain = tuple[Link, ...]


class Anchor(NamedTuple):
    rung: Rung
    origin: int
    """The `UCI_Elo` whose rating is, by definition, that number."""
    chain: Chain
    """From the origin to this anchor."""

    @property
    def place(self) -> float:
        return elo.tidy(self.origin + sum(link.gap for link in self.chain))

    @property
    def error(self) -> float:
        return elo.tidy(math.hypot(*(link.error for link in self.chain)))

    def to_tags(self) -> dict[str, str]:
        links = (f"{link.rung}:{link.gap:+}:{link.error}" for link in self.chain)
        return {"Ladder": " ".join([str(self.origin), *links])}

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> "Anchor":
        origin, *links = tags["Ladder"].split()
        fields = (link.split(":") for link in links)
        chain = tuple(
            Link(parse_rung(rung), float(gap), float(error)) for rung, gap, error in fields
        )
        return cls(chain[-1].rung if chain else int(origin), int(origin), chain)


@dataclass(frozen=True)
class AnchorResult:
    uci_elo: int | None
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
    nodes: int | None = None
    """In place of `uci_elo`, for a rung at full strength."""

    @property
    def name(self) -> str:
        return rung_name(self.uci_elo or f"nodes={self.nodes}")


@dataclass(frozen=True)
class Rating:
    """A player's place on a scale."""

    player: Side
    """Its `name` and `setup`, as in a match."""
    elo: float
    """The rating."""
    interval: tuple[float, float]
    """At 95%, with the ladder's error."""
    bound: Bound | None
    """`lower` or `upper` if the games limit the rating on one side only."""
    scale: str
    """Ratings compare only on the same scale."""
    ladder_error: float
    """The part of the interval that more games do not reduce."""
    games: int
    distinct_games: int
    counted_pairs: int
    anchors: list[AnchorResult]
    """Each opponent's `uci_elo` or `nodes`, its place and score, and the rating that it gives."""
    endings: dict[str, int]
    faults: list[str]
    warnings: list[str]

    @property
    def withheld(self) -> str | None:
        """Why `elo` is no rating, if so. It still ranks players, but `--json` gives null."""
        if not self.counted_pairs:
            return NOTHING_COUNTED
        return " ".join(_doubts(self)) or None

    @property
    def limit(self) -> tuple[Bound, float] | None:
        """A bound on the rating of a player who is far above or below every anchor that it met."""
        places = [anchor.place for anchor in self.anchors if anchor.used]
        if not self.counted_pairs or not _is_far(self):
            return None
        if self.bound == "lower" or (not self.bound and self.elo > max(places)):
            return "lower", min(self.interval[0], max(places) + NEAR - self.ladder_error)
        if self.bound == "upper" or self.elo < min(places):
            return "upper", max(self.interval[1], min(places) - NEAR + self.ladder_error)
        return None


def require_one_scale(ratings: Iterable[Rating]) -> None:
    """Call before comparing ratings: refuses those that were not measured on one scale."""
    scales = sorted({rating.scale for rating in ratings})
    if len(scales) > 1:
        raise InputError(
            f"Ratings on different scales cannot be compared: {' and '.join(map(repr, scales))}. "
            "Rate again with one Stockfish version and one anchor."
        )


def near_anchors(evidence: Mapping[Anchor, Counts]) -> dict[Anchor, Counts]:
    """The anchor that was played most, or the last among equals, and those near it.

    The rounds steer towards the player's strength. Choosing by the score instead would let one
    more point drop an anchor, and so lower the rating.
    """
    main = max(reversed([*evidence]), key=lambda anchor: sum(evidence[anchor]))
    return {a: counts for a, counts in evidence.items() if abs(a.place - main.place) <= NEAR}


def estimate(evidence: Mapping[Anchor, Counts]) -> tuple[elo.EloEstimate, float]:
    """The rating with the ladder's error in its interval, and that error alone."""
    return with_ladder(elo.fit([(a.place, counts) for a, counts in evidence.items()]), evidence)


def _allowing_for_the_cap(cards: Mapping[Anchor, Scorecard]) -> tuple[elo.EloEstimate, float]:
    found, ladder = estimate({anchor: card.evidence for anchor, card in cards.items()})
    if any(card.is_cut_short for card in cards.values()):
        worst, _ = estimate({anchor: card.extremes[0] for anchor, card in cards.items()})
        best, _ = estimate({anchor: card.extremes[1] for anchor, card in cards.items()})
        found = replace(found, interval=(worst.interval[0], best.interval[1]))
    return found, ladder


def with_ladder(
    played: elo.EloEstimate, evidence: Mapping[Anchor, Counts]
) -> tuple[elo.EloEstimate, float]:
    ladder = _ladder_error(evidence, played.elo)
    low, high = played.interval
    if played.bound == "lower":
        return replace(played, interval=(elo.tidy(low - ladder), high)), ladder
    if played.bound == "upper":
        return replace(played, interval=(low, elo.tidy(high + ladder))), ladder
    below, above = math.hypot(played.elo - low, ladder), math.hypot(high - played.elo, ladder)
    interval = elo.tidy(played.elo - below), elo.tidy(played.elo + above)
    return elo.EloEstimate(played.elo, interval), ladder


def _ladder_error(evidence: Mapping[Anchor, Counts], rating: float) -> float:
    """A link's error moves every anchor beyond it, and the rating by those anchors' weight."""
    weights = {}
    for anchor, counts in evidence.items():
        score = elo.expected_score(rating - anchor.place)
        weights[anchor] = sum(counts) * score * (1 - score)
    total = sum(weights.values()) or 1
    shifts: defaultdict[Rung, float] = defaultdict(float)
    for anchor, weight in weights.items():
        for link in anchor.chain:
            shifts[link.rung] += link.error * weight / total
    return elo.tidy(math.hypot(*shifts.values()))


def by_anchor(pairs: Iterable[Pair]) -> dict[Anchor, list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[Anchor.from_tags(pair[0].tags)].append(pair)
    return dict(sorted(groups.items(), key=lambda group: group[0].place))


def cards_of(pairs: Iterable[Pair]) -> dict[Anchor, Scorecard]:
    return {anchor: Scorecard(group) for anchor, group in by_anchor(pairs).items()}


def near_evidence(pairs: Sequence[Pair]) -> dict[Anchor, Counts]:
    as_played = sorted(by_anchor(pairs).items(), key=lambda group: group[1][-1][0].round)
    return near_anchors({anchor: Scorecard(group).evidence for anchor, group in as_played})


def rating_of(pairs: Sequence[Pair]) -> Rating:
    return rating_from(pairs, [*near_evidence(pairs)], _allowing_for_the_cap)


def rating_from(
    pairs: Sequence[Pair],
    used: Sequence[Anchor],
    fit: Callable[[Mapping[Anchor, Scorecard]], tuple[elo.EloEstimate, float]],
) -> Rating:
    groups, cards = by_anchor(pairs), cards_of(pairs)
    overall, ladder_error = fit({anchor: cards[anchor] for anchor in used})
    anchors = [
        AnchorResult(
            uci_elo_of(anchor.rung),
            groups[anchor][0][0].tags["SetupB"],
            anchor.place,
            wins=card.results[2],
            draws=card.results[1],
            losses=card.results[0],
            **vars(fit({anchor: card})[0]),
            used=anchor in used,
            nodes=nodes_of(anchor.rung),
        )
        for anchor, card in cards.items()
    ]
    whole, tags = Scorecard(pairs), pairs[0][0].tags
    rating = Rating(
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
        warnings=whole.warnings(),
    )
    return replace(rating, warnings=rating.warnings + _doubts(rating))


def _is_far(rating: Rating) -> bool:
    distance = min(abs(anchor.place - rating.elo) for anchor in rating.anchors if anchor.used)
    return distance > NEAR or rating.bound is not None


def _doubts(rating: Rating) -> list[str]:
    used, doubts = [anchor for anchor in rating.anchors if anchor.used], []
    if not used:  # Only in a file that was edited.
        return ["It names no anchor."]
    if _is_far(rating):
        doubts.append(
            "No anchor was near this player's strength, so the games give only a distance from "
            f"{' and '.join(anchor.name for anchor in used)}, not a sound rating."
        )
    if max(anchor.interval[0] for anchor in used) > min(anchor.interval[1] for anchor in used):
        doubts.append("The anchors disagree about this player by more than their intervals allow.")
    return doubts
