"""The match stage: two entrants play a number of pairs, or until a sequential test decides."""

from contextlib import closing
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from delegate.runtime.output import note
from delegate.runtime.progress import progress
from training.arena.play.entrants import Entrant
from training.arena.play.pairing import GameSettings, Pairing, default_path
from training.arena.results import adjudication
from training.arena.results.adjudication import AdjudicationSettings
from training.arena.results.match_result import MatchResult, RunningResult, match_result
from training.arena.results.pgn import open_games
from training.arena.statistics.sprt import NO_TEST, Sprt

PAIRS = 50
SPRT_PAIRS = 5000


class MatchSettings(AdjudicationSettings, GameSettings):
    pairs: int | None = Field(None, ge=1, le=100_000)
    """Pairs of games: 50 by default. With --sprt it is the cap, 5,000 by default."""
    sprt: bool = False
    """Stop as soon as a sequential test accepts elo0 or elo1."""
    elo0: float = Field(0, ge=-200, le=200)
    """A's lead under H0."""
    elo1: float = Field(10, ge=-200, le=200)
    """A's lead under H1."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The chance of accepting H1 when H0 is true."""
    beta: float = Field(0.05, gt=0, lt=0.5)
    """The chance of accepting H0 when H1 is true."""
    elo_model: Literal["normalized", "logistic"] = "normalized"
    """The unit of elo0 and elo1: fishtest's normalized Elo, or the ordinary kind."""

    @model_validator(mode="after")
    def _describe_a_test(self) -> Self:
        if self.elo0 >= self.elo1:
            raise ValueError(f"elo0 ({self.elo0:g}) must be below elo1 ({self.elo1:g}).")
        changed = self.model_dump(exclude_defaults=True)
        of_a_test = {"elo0", "elo1", "alpha", "beta", "elo_model"}
        if not self.sprt and (unused := changed.keys() & of_a_test):
            raise ValueError(f"{min(unused)} has no effect without a test. Add --sprt.")
        return self

    @property
    def test(self) -> Sprt | None:
        if not self.sprt:
            return None
        return Sprt(float(self.elo0), float(self.elo1), self.alpha, self.beta, self.elo_model)


def play_match(
    a: Entrant,
    b: Entrant,
    settings: MatchSettings,
    pgn: Path | None = None,
    used_openings: int = 0,
    cluster: str | None = None,
) -> tuple[MatchResult, Path]:
    """Play what `pgn` lacks of the match, and give the result and the file that holds its games.

    It starts past the `used_openings` that earlier matches with this book and seed have played.
    """
    pairs = settings.pairs or (SPRT_PAIRS if settings.sprt else PAIRS)
    pairing = Pairing(settings, 2 * pairs, used_openings, cluster, settings.adjudication)
    terms = {
        "Event": "delegate match",
        "SetupA": a.setup,
        "SetupB": b.setup,
        **pairing.terms,
        adjudication.TAG: adjudication.to_tag(settings.adjudication),
        "Sprt": settings.test.to_tag() if settings.test else NO_TEST,
    }
    path = pgn or default_path(f"{a.name} vs {b.name}", terms)
    if pairs > len(pairing.book.openings):
        note(f"The book has {len(pairing.book.openings):,} openings, so some are played again.")

    with open_games(path, terms) as file:
        saved, running = file.games, RunningResult(settings.test)
        running.catch_up(saved.pairs)
        with (
            progress(f"{a.name} against {b.name}", 2 * pairs, len(saved.by_round)) as report,
            closing(pairing.play(file, a, b, 0 if running.accepted else pairs, {})) as games,
        ):
            for _ in games:
                running.catch_up(saved.pairs)
                report(len(saved.by_round), str(running))
                if running.accepted:
                    break
        # Later pairs that finished before the deciding one are dropped: they are the quick ones.
        file.conclude(running.pairs if running.accepted else None)
    return match_result(saved.pairs), path
