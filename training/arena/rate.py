"""The rate stage: rounds of games, each against the rung nearest to the estimate so far."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from delegate.runtime.progress import progress
from training.arena.ladder import Ladder
from training.arena.play.entrants import Entrant, identity, rung_entrant, stockfish_at
from training.arena.play.handicap import depth_for
from training.arena.play.pairing import GameSettings, Pairing, default_path
from training.arena.results.pgn import PairedGames, open_games
from training.arena.results.rating import (
    ORIGIN,
    Anchor,
    Rating,
    by_anchor,
    estimate,
    near_evidence,
    rating_of,
)
from training.arena.results.rungs import NODE_RUNGS, Rung, RungSetting
from training.arena.results.scorecard import Scorecard
from training.arena.statistics import elo
from training.arena.statistics.likelihood import Counts

GAMES = 200
GAMES_FOR_PRECISION = 2000
FIRST_ROUND_PAIRS = 4
FIRST_ROUND_PAIRS_ON_A_GPU = 16
"""A round is one batch there, and a full one takes little longer than a small one."""
LONGEST_ROUND_PAIRS = 128
USUAL_GAP = 200
"""A guess at the Elo between rungs, for steering only."""


class RateSettings(GameSettings):
    games: int | None = Field(None, ge=2, le=200_000, multiple_of=2)
    """The budget of games: 200 by default, or 2,000 with --precision."""
    precision: float | None = Field(None, gt=0)
    """Stop once the 95% interval is within this many Elo either way."""
    anchor: int | None = None
    """Play this UCI_Elo alone and take it at its label, as published figures do. Another scale."""
    rung: RungSetting | None = None
    """Play this rung alone, at its measured place on the ladder: a UCI_Elo, or as nodes=4000."""
    highest_rung: RungSetting = [*NODE_RUNGS][-1]
    """Climb no higher. A UCI_Elo here makes the climb go by UCI_Elo, in place of nodes."""

    @model_validator(mode="after")
    def _name_the_opponents(self) -> Self:
        if isinstance(self.highest_rung, int) and self.highest_rung < ORIGIN:
            raise ValueError(f"highest_rung is at least {ORIGIN}, where a rating starts.")
        if self.anchor is not None and self.rung is not None:
            raise ValueError("anchor and rung each name the only opponent. Give one of them.")
        return self

    def scale(self) -> str:
        stockfish = stockfish_at(self.stockfish)
        label = ORIGIN if self.anchor is None else self.anchor
        origin = f"UCI_Elo {label} at depth {depth_for(stockfish, label)} is {label}"
        return f"{stockfish.name} {'ladder' if self.anchor is None else 'anchor'}: {origin}"


def rate(
    player: Entrant, settings: RateSettings, pgn: Path | None = None, cluster: str | None = None
) -> tuple[Rating, Path]:
    """Play what `pgn` lacks of the rating, and give it and the file that holds its games."""
    stockfish = stockfish_at(settings.stockfish)
    budget = settings.games or (GAMES_FOR_PRECISION if settings.precision else GAMES)
    pairing, next_anchor = Pairing(settings, budget, cluster=cluster), _chooser(settings, cluster)
    terms = {
        "Event": "delegate rate",
        "SetupA": player.setup,
        **pairing.terms,
        "Scale": settings.scale(),
        "Anchors": identity(stockfish.name, stockfish.sha256),
        "Rung": str(settings.rung or "any"),
    }
    path = pgn or default_path(f"{player.name} rated", terms)
    first_round = FIRST_ROUND_PAIRS
    if player.device not in (None, "cpu") and not player.time_limit:
        # Finding the nearest rung still takes some rounds.
        first_round = max(min(FIRST_ROUND_PAIRS_ON_A_GPU, budget // 12), first_round)

    with (
        open_games(path, terms) as file,
        progress(f"Rating {player.name}", budget, len(file.games.by_round)) as report,
    ):
        saved = file.games
        while 2 * len(saved.pairs) < budget and not _is_precise(saved, settings.precision):
            opponent = next_anchor(saved)
            end = min(round_end(len(saved.pairs), first_round), budget // 2)
            seated = rung_entrant(stockfish, opponent.rung)
            with closing(pairing.play(file, player, seated, end, opponent.to_tags())) as games:
                for _ in games:
                    report(len(saved.by_round), f"against {seated.name}")
        file.conclude()

    rating = rating_of(saved.pairs)
    if settings.precision and not _is_precise(saved, settings.precision):
        missed = (
            f"The games ran out before the interval was within {settings.precision:g}. The "
            f"ladder's own share of it is {rating.ladder_error:.0f}."
        )
        rating = replace(rating, warnings=[*rating.warnings, missed])
    return rating, path


def round_end(pairs: int, first: int = FIRST_ROUND_PAIRS) -> int:
    """Where the round that follows so many pairs ends. Rounds grow as the estimate settles."""
    end = first
    while end <= pairs:
        end += min(max(end // 2, first), LONGEST_ROUND_PAIRS)
    return end


def steer(
    evidence: Mapping[Anchor, Counts], rungs: Sequence[Rung], places: Mapping[Rung, float]
) -> Rung:
    """The rung to play next: the nearest, or the first unplaced one if the player is far beyond."""
    if not evidence:
        return ORIGIN
    so_far = elo.likeliest([(played.place, counts) for played, counts in evidence.items()])
    aim = so_far.elo + {"lower": USUAL_GAP, "upper": -USUAL_GAP, None: 0}[so_far.bound]
    nearest = min((rung for rung in rungs if rung in places), key=lambda r: abs(places[r] - aim))
    beyond = rungs.index(nearest) + (1 if aim > places[nearest] else -1)
    if abs(aim - places[nearest]) > USUAL_GAP and 0 <= beyond < len(rungs):
        return nearest if rungs[beyond] in places else rungs[beyond]
    return nearest


def _chooser(settings: RateSettings, cluster: str | None) -> Callable[[PairedGames], Anchor]:
    if (label := settings.anchor) is not None:
        return lambda _: Anchor(label, label, ())
    ladder = Ladder(stockfish_at(settings.stockfish), settings.threads, cluster)
    rungs = ladder.up_to(settings.highest_rung)
    if settings.rung is not None:
        ladder.chain(settings.rung)

    def choose(saved: PairedGames) -> Anchor:
        every = {round: Anchor.from_tags(game.tags) for round, game in saved.by_round.items()}
        if unfinished := [met for (pair, _), met in every.items() if pair >= len(saved.pairs)]:
            return unfinished[0]
        # An anchor keeps the place that it had when it was met, even if the ladder has improved.
        known = ladder.anchors() | {met.rung: met for met in every.values()}
        evidence = {met: Scorecard(own).evidence for met, own in by_anchor(saved.pairs).items()}
        places = {rung: each.place for rung, each in known.items()}
        rung = settings.rung or steer(evidence, rungs, places)
        return known.get(rung) or Anchor(rung, ORIGIN, ladder.chain(rung))

    return choose


def _is_precise(saved: PairedGames, precision: float | None) -> bool:
    if not precision or not saved.pairs:
        return False
    # Without the allowance for the ply cap, which more games would not reduce.
    low, high = estimate(near_evidence(saved.pairs))[0].interval
    return high - low <= 2 * precision
