"""The steps that play games. Their metrics can be computed again from the games alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, JsonValue, model_validator

from delegate.research.steps import Cost, Input, Job, Metric, Origins, Result, Step
from delegate.runtime import hashing
from delegate.runtime.errors import EngineError, InputError
from delegate.runtime.settings import validated
from engine.settings import SearchSettings
from training.arena import audit
from training.arena.ladder import Ladder
from training.arena.match import PAIRS, MatchSettings, play_match
from training.arena.play.entrants import Entrant, enter, enter_both, outside_identity, stockfish_at
from training.arena.play.local import TYPICAL_PLIES
from training.arena.play.openings import book_file
from training.arena.play.pairing import GameSettings
from training.arena.play.revisions import commit_at, split_revision
from training.arena.play.side import SideSettings
from training.arena.play.time_control import TimeControl
from training.arena.play.unused_settings import refuse_unused_settings, unused_setting
from training.arena.rate import GAMES, GAMES_FOR_PRECISION, RateSettings, rate
from training.arena.results.adjudication import AdjudicationSettings
from training.arena.results.match_result import MatchResult
from training.arena.results.pgn import read
from training.arena.results.rating import Rating
from training.arena.results.scorecard import PLY_CAP_SHARE
from training.arena.statistics.elo import HORIZON
from training.networks.runs import DEFAULT
from training.steps import pace
from training.steps.chess import NETWORK, ChessStep, stockfish_version
from training.steps.networks import network_of

PGN = "games.pgn"
ELO_PER_GAME = 320
"""The standard deviation of an estimate from one game, between players who seldom draw."""
ELO_BETWEEN_SEEDS = 20
"""A guess at how far apart two runs of one recipe end."""
BYTES_PER_GAME = 4500
PILOT_GAMES, PILOT_SIMS = 8, 100
PILOT_CLOCK_SECONDS = 2
"""About the time that the quicker side gets for a pilot's whole game."""


class Playing(GameSettings, SideSettings, ChessStep):
    player: str
    """A train step, or any PLAYER."""

    @property
    def players(self) -> dict[str, str]:
        return {"player": self.player}

    @property
    def planned_games(self) -> int:
        raise NotImplementedError

    def sides(self) -> list[tuple[str, SideSettings]]:
        return [(self.player, self.narrowed(SideSettings))]

    def devices(self) -> set[str]:
        return {side.device for _, side in self.sides()}

    def require_ready(self) -> None:
        super().require_ready()
        for text, side in self.sides():
            if _is_outside(text):
                enter(text, side, self.stockfish)
            player, revision = split_revision(text)
            if revision is not None and not (commit := commit_at(revision)).startswith(revision):
                raise InputError(
                    f"{text}: a name can move after registration. Write {player}@{commit[:12]}."
                )

    @classmethod
    def recompute(cls, games: Path) -> Mapping[str, float]:
        return _metrics(audit.recompute(games))

    @classmethod
    def artifacts_of(cls, games: Path) -> Mapping[str, str]:
        """A hash of the moves, by which a study notices seeds that played the same games."""
        return {"moves": hashing.of_value(sorted(str(game.line) for game in read(games)))}

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        players = {key: split_revision(text)[0] for key, text in self.players.items()}
        own = [Input(key, text, NETWORK) for key, text in players.items() if _is_stored(text)]
        return own + ([Input("book", str(self.book), "file")] if book_file(self.book) else [])

    def tools(self) -> Mapping[str, str]:
        outside = any(text.startswith("stockfish:") for text in self.players.values())
        found = stockfish_version(self.stockfish) if outside or isinstance(self, Rate) else {}
        for text, side in self.sides():
            if text.startswith("uci:") or (_is_outside(text) and side.option):
                # Two sides may name one engine, and give it other files by their options.
                name = " ".join([text, *side.option])
                found[name] = outside_identity(text, side, self.stockfish)
        return {"onnxruntime": version("onnxruntime"), **found}

    def spread(self, metric: str) -> tuple[float, float] | None:
        slopes = {"elo": 1, "score": math.log(10) / 1600}
        if metric not in slopes:
            return None
        measuring = ELO_PER_GAME / math.sqrt(self.planned_games)
        return slopes[metric] * measuring, slopes[metric] * ELO_BETWEEN_SEEDS

    def _entrants(self, job: Job) -> list[Entrant]:
        sides = [(_located(job, text), side) for text, side in self.sides()]
        entered = zip(enter_both(sides, self.stockfish), self.players.values(), strict=True)
        # The PGN names the step, since a path in this machine's store means nothing elsewhere.
        return [replace(entrant, name=text) for entrant, text in entered]

    def _terms(self, job: Job) -> dict[str, object]:
        return {"seed": job.own_seed, "book": self.book and job.locate(str(self.book))}

    def _cost(self, inputs: Mapping[str, Step], sides: list[tuple[str, SideSettings]]) -> Cost:
        seconds = sum(_seconds_per_game(inputs, text, side) for text, side in sides)
        games = self.planned_games
        return Cost(games * seconds / pace.cores(self.threads), games * BYTES_PER_GAME)


class Match(AdjudicationSettings, Playing):
    """A fixed number of pairs: a test that stopped early would bias the estimate."""

    metrics: ClassVar = {
        "elo": Metric(-HORIZON, HORIZON, has_interval=True),
        "score": Metric(0, 1),
        "draw_share": Metric(0, 1),
    }

    opponent: str
    """A train step, that of another arm as `ARM.STEP`, or any PLAYER."""
    pairs: int = Field(PAIRS, ge=1, le=100_000)
    """Pairs of games."""
    a: dict[str, JsonValue] = Field(default_factory=dict)
    """Search settings for the player alone."""
    b: dict[str, JsonValue] = Field(default_factory=dict)
    """Search settings for the opponent alone."""

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        try:
            self.sides()
        except InputError as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def players(self) -> dict[str, str]:
        return {"player": self.player, "opponent": self.opponent}

    @property
    def planned_games(self) -> int:
        return 2 * self.pairs

    def sides(self) -> list[tuple[str, SideSettings]]:
        both = self.narrowed(SideSettings).model_dump()
        return [
            (self.player, validated(SideSettings, both | self.a, "a")),
            (self.opponent, validated(SideSettings, both | self.b, "b")),
        ]

    def run(self, job: Job) -> Result:
        a, b = self._entrants(job)
        refuse_unused_settings(self.sides(), self.narrowed(SideSettings), [a, b], registered=True)
        settings = self.narrowed(MatchSettings, **self._terms(job))
        with job.out.staged() as out:
            return _result(*play_match(a, b, settings, out / PGN))

    def objection(self, inputs: Origins) -> str | None:
        if unused := unused_setting(self.sides(), self.narrowed(SideSettings)):
            return unused
        a, b = ((inputs.get(text, text), side) for text, side in self.sides())
        if a != b:
            return None
        return (
            "both sides are the same player with the same settings, so the result is known. Make "
            "them differ, or list the other arms under this step's `arms`."
        )

    def extent(self) -> str:
        limits = dict.fromkeys(
            effort_of(side) for text, side in self.sides() if side.tc or not _is_outside(text)
        )
        others = [text for text in self.players.values() if not _is_stored(text)]
        company = f" with {' and '.join(dict.fromkeys(others))}" if others else ""
        effort = f" at {' against '.join(limits)}" if limits else ""
        return f"{self.planned_games:,} games{company}{effort}"

    def cost(self, inputs: Mapping[str, Step]) -> Cost:
        return self._cost(inputs, self.sides())

    def for_pilot(self) -> Mapping[str, Any]:
        """Limits shrink in proportion, so that sides which differ in them still do."""
        sides = [side for _, side in self.sides()]
        own = {
            key: {name: value for name, value in _for_pilot(side, sides).items() if name in given}
            for key, given, side in zip("ab", (self.a, self.b), sides, strict=True)
        }
        pairs = min(self.pairs, PILOT_GAMES // 2)
        return {"pairs": pairs, **_for_pilot(self, sides), **{k: v for k, v in own.items() if v}}


class Rate(RateSettings, Playing):
    metrics: ClassVar = {"elo": Metric(-HORIZON, 3 * HORIZON, has_interval=True)}

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"games": GAMES_FOR_PRECISION if values.get("precision") else GAMES} | values

    @property
    def planned_games(self) -> int:
        return self.games or GAMES

    def objection(self, inputs: Origins) -> str | None:
        # An outside engine may be one arm's control, under the search settings of all the arms.
        if _is_outside(self.player):
            return None
        return unused_setting(self.sides(), self.narrowed(SideSettings))

    def require_ready(self) -> None:
        super().require_ready()
        self.scale()
        if self.rung is not None:
            Ladder(stockfish_at(self.stockfish)).route(self.rung)

    def run(self, job: Job) -> Result:
        [player] = self._entrants(job)
        settings = self.narrowed(RateSettings, **self._terms(job))
        with job.out.staged() as out:
            return _result(*rate(player, settings, out / PGN))

    def yardstick(self, metric: str, inputs: Origins) -> str:
        return "the ladder" if self.anchor is None else f"UCI_Elo {self.anchor} at its label"

    def extent(self) -> str:
        games = f"{self.planned_games:,} games at {effort_of(self)}"
        return f"{games} on {self.yardstick('elo', {})}"

    def cost(self, inputs: Mapping[str, Step]) -> Cost:
        return self._cost(inputs, [(self.player, self), ("stockfish:", self)])

    def for_pilot(self) -> Mapping[str, Any]:
        return {"games": min(self.planned_games, PILOT_GAMES), **_for_pilot(self, [self])}


def _for_pilot(side: SideSettings, sides: Sequence[SideSettings]) -> dict[str, Any]:
    """The limits of `side`, shrunk by as much as makes the least among `sides` quick."""
    share = min(PILOT_SIMS / min(each.sims for each in sides), 1)
    limits: dict[str, Any] = {}
    if not (side.tc or side.movetime):
        limits["sims"] = math.ceil(share * side.sims)
    if side.tc:
        clocks = [TimeControl.parse(each.tc) for each in [side, *sides] if each.tc]
        least = min(clock.seconds_for(TYPICAL_PLIES // 2) for clock in clocks)
        limits["tc"] = str(clocks[0].scaled(min(PILOT_CLOCK_SECONDS / least, 1)))
    return limits


def _located(job: Job, text: str) -> str:
    player, revision = split_revision(text)
    return job.locate(text) if revision is None else f"{job.locate(player)}@{revision}"


def _is_outside(player: str) -> bool:
    return player.startswith(("stockfish:", "uci:"))


def _is_stored(player: str) -> bool:
    return player not in ("material", DEFAULT) and not _is_outside(player)


def effort_of(side: SearchSettings) -> str:
    if isinstance(side, SideSettings) and side.tc:
        return f"{side.tc} s"
    return f"{side.movetime:,} ms" if side.movetime else f"{side.sims:,} simulations"


def _seconds_per_game(inputs: Mapping[str, Step], player: str, side: SideSettings) -> float:
    if side.tc:
        return TimeControl.parse(side.tc).seconds_for(TYPICAL_PLIES // 2)
    if _is_outside(player):
        return pace.SECONDS_PER_STOCKFISH_GAME
    speed = pace.simulations(network_of(inputs, player), side.device)
    return TYPICAL_PLIES / 2 * (side.movetime / 1000 if side.movetime else side.sims / speed)


def _metrics(result: MatchResult | Rating) -> dict[str, float]:
    low, high = result.interval
    metrics = {"elo": result.elo, "elo_low": low, "elo_high": high, "games": result.games}
    if isinstance(result, MatchResult):
        metrics |= {"score": result.score, "draw_share": result.draws / result.games}
        cut_off = result.endings.get("ply_cap", 0)
        metrics["cut_off"] = cut_off if cut_off > PLY_CAP_SHARE * result.games else 0
    else:
        metrics |= {"ladder_error": result.ladder_error, "sound": int(not result.withheld)}
    return metrics


def _result(result: MatchResult | Rating, pgn: Path) -> Result:
    if not result.counted_pairs:
        raise EngineError(f"no pair of games counted. {' '.join(result.warnings)}")
    return Result(_metrics(result), Playing.artifacts_of(pgn), pgn, result.warnings)
