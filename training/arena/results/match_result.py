"""What a match's games say. Nothing here needs more than the games and their tags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from training.arena.results.pgn import Pair
from training.arena.results.scorecard import Scorecard
from training.arena.statistics import elo
from training.arena.statistics.elo import Bound
from training.arena.statistics.sprt import EloModel, Hypothesis, Sprt
from training.arena.statistics.stopping import after_stopping

NOTHING_COUNTED = "Every pair had a forfeit, which says nothing of strength."


@dataclass(frozen=True)
class Side:
    name: str
    setup: str


@dataclass(frozen=True)
class SprtResult:
    accepted: Hypothesis | None
    """None if the cap on games came first."""
    llr: float
    limits: tuple[float, float]
    elo0: float
    elo1: float
    alpha: float
    beta: float
    model: EloModel


@dataclass(frozen=True)
class MatchResult:
    """Everything is from A's side. `elo` is a difference from B, and never a rating."""

    a: Side
    b: Side
    elo: float
    interval: tuple[float, float]
    bound: Bound | None
    normalized_elo: float | None
    normalized_interval: tuple[float, float] | None
    los: float
    score: float
    games: int
    distinct_games: int
    wins: int
    draws: int
    losses: int
    pentanomial: list[int]
    counted_pairs: int
    endings: dict[str, int]
    faults: list[str]
    sprt: SprtResult | None
    warnings: list[str]

    @property
    def withheld(self) -> str | None:
        """Why the estimates must not be shown or judged by, if so."""
        return None if self.counted_pairs else NOTHING_COUNTED


class RunningResult:
    """Takes pairs in the order in which they were started, until the test has its answer."""

    def __init__(self, test: Sprt | None) -> None:
        self.card = Scorecard()
        self.accepted: Hypothesis | None = None
        self._test = test

    @property
    def pairs(self) -> int:
        return self.card.games // 2

    def catch_up(self, pairs: Sequence[Pair]) -> None:
        while self.pairs < len(pairs) and not self.accepted:
            self.card.add(pairs[self.pairs])
            self.accepted = self._test.accepted(self.card.evidence) if self._test else None

    def __str__(self) -> str:
        losses, draws, wins = self.card.results
        llr = f", LLR {self._test.llr(self.card.evidence):.2f}" if self._test else ""
        return f"+{wins} ={draws} -{losses}{llr}"

    def estimate(self) -> tuple[elo.EloEstimate, float]:
        """With the likelihood of superiority."""
        card = self.card
        found, los = elo.difference(card.evidence), elo.superiority(card.evidence)
        if self._test and self.accepted:
            found, los = after_stopping(card.evidence, self._test, self.accepted)
        if not card.is_cut_short:
            return found, los
        # Draws at the ply cap can hide a lead but cannot cause one, so a proven lead stands.
        worst, best = (elo.difference(counts) for counts in card.extremes)
        low, high = found.interval
        low = low if low > 0 else min(low, worst.interval[0])
        high = high if high < 0 else max(high, best.interval[1])
        return replace(found, interval=(low, high)), los

    def test_result(self) -> SprtResult | None:
        if (test := self._test) is None:
            return None
        return SprtResult(self.accepted, test.llr(self.card.evidence), test.limits, **vars(test))


def match_result(pairs: Sequence[Pair]) -> MatchResult:
    tags = pairs[0][0].tags
    running = RunningResult(Sprt.from_tag(tags["Sprt"]))
    running.catch_up(pairs)
    card = running.card
    (estimate, los), normalized = running.estimate(), elo.normalized(card.evidence)
    losses, draws, wins = card.results
    return MatchResult(
        a=Side(tags["White"], tags["SetupA"]),
        b=Side(tags["Black"], tags["SetupB"]),
        **vars(estimate),
        normalized_elo=normalized.elo if normalized else None,
        normalized_interval=normalized.interval if normalized else None,
        los=los,
        score=(wins + draws / 2) / card.games,
        games=card.games,
        distinct_games=card.distinct_games,
        wins=wins,
        draws=draws,
        losses=losses,
        pentanomial=card.pentanomial,
        counted_pairs=card.counted_pairs,
        endings=dict(card.endings.most_common()),
        faults=card.faults,
        sprt=running.test_result(),
        warnings=card.warnings(),
    )
