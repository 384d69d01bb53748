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
    """A's `name` and `setup`: hashes of its weights or program and our code, and its settings."""
    b: Side
    """The same for B."""
    elo: float
    """A's lead. After a sweep, it is estimated as if a quarter of a point had been conceded."""
    interval: tuple[float, float]
    """At 95%. The open end of a `bound` is written as 2,000 Elo from the opponent."""
    bound: Bound | None
    """`lower` or `upper` after a clean sweep, which limits the lead on one side only."""
    normalized_elo: float | None
    """The lead in a game's standard deviations, as fishtest has it. Null if scores barely vary."""
    normalized_interval: tuple[float, float] | None
    """Its 95% interval."""
    los: float
    """The likelihood of superiority, from 0 to 1."""
    score: float
    """A's share of the points."""
    games: int
    """All that were played."""
    distinct_games: int
    """Those that differ from every other in some move."""
    wins: int
    draws: int
    losses: int
    pentanomial: list[int]
    """How many pairs scored 0, 0.5, 1, 1.5 and 2."""
    counted_pairs: int
    """The pairs in the estimates, which leave out forfeits and repeats."""
    endings: dict[str, int]
    """Games by `checkmate`, `stalemate`, `repetition`, `fifty_moves`, `insufficient_material`,
    `ply_cap`, `adjudicated_win`, `adjudicated_draw`, `time_forfeit`, `movetime_forfeit`, `crash`,
    `hang` and `illegal_move`."""
    faults: list[str]
    """Each forfeit, with its cause."""
    sprt: SprtResult | None
    """With `--sprt`: `accepted` (`H0`, `H1`, or null at the cap), `llr`, `limits`, its settings."""
    warnings: list[str]
    """Of duplicates, forfeits, or over 10% of the games at the ply cap."""

    @property
    def withheld(self) -> str | None:
        """Why the estimates are not to be trusted, if so. `--json` then gives them as null."""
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
