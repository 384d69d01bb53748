"""The step that improves a network by self-play."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Annotated, Any, ClassVar

from pydantic import Field

from delegate.research.steps import Cost, Input, Job, Metric, Result, Step
from delegate.runtime.output import counted
from delegate.runtime.settings import Formerly
from training.arena.play.local import TYPICAL_PLIES
from training.arena.play.openings import book_file
from training.networks.runs import open_checkpoint
from training.selfplay.loop import selfplay
from training.selfplay.settings import SelfplaySettings
from training.selfplay.window import in_window
from training.steps import pace
from training.steps.chess import DATASET, NETWORK, ChessStep, stockfish_version, stored_network
from training.steps.data import BYTES_PER_POSITION
from training.steps.defaults import FORMER_ROUNDS, RegisteredSelfplay, Rounds
from training.steps.games import PILOT_GAMES, PILOT_SIMS, effort_of
from training.steps.networks import library_versions, network_of
from training.steps.rehearsal import rehearse

USUAL_GATE_GAMES = 450
"""What the default test takes for a candidate that is no better, or clearly better."""


class Selfplay(SelfplaySettings, ChessStep):
    """It makes the last champion, for a later `match` or `rate` step to measure."""

    metrics: ClassVar = {
        "promotions": Metric(least=0),
        "games": Metric(least=1),
        "positions": Metric(least=1),
        "gate_games": Metric(least=1),
    }
    makes = NETWORK
    reusable = True

    player: str
    """The first champion: a step that makes a network, a checkpoint or a run."""
    rating_games: int = Field(0, ge=0, le=200_000, multiple_of=2)
    """Games that each champion plays against Stockfish. The ratings are kept in the store only."""
    defaults: Annotated[Rounds, Formerly(FORMER_ROUNDS)] = Field(default_factory=Rounds)
    """What its training and its gates run with."""

    def warm_up(self) -> None:
        rehearse(self.device)

    def run(self, job: Job) -> Result:
        settings = self.narrowed(
            RegisteredSelfplay,
            seed=job.own_seed,
            teacher=self.teacher and job.locate(self.teacher),
            book=self.book and job.locate(str(self.book)),
        )
        first = job.locate(self.player)
        outcome = selfplay(first, job.out.location, settings)
        metrics = {
            "promotions": outcome.promotions,
            "games": sum(round.games for round in outcome.rounds),
            "positions": sum(round.positions for round in outcome.rounds),
            "gate_games": sum(round.gate.games for round in outcome.rounds),
        }
        unchanged = ["No candidate was promoted, so its champion is the network it began with."]
        warnings = [] if outcome.promotions else unchanged
        resolved = {} if self.lr else {"lr": settings.training(open_checkpoint(first)).lr}
        return Result(metrics, {"weights": outcome.digest}, warnings=warnings, settings=resolved)

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        teacher = [Input("teacher", self.teacher, DATASET)] if self.teacher else []
        book = [Input("book", str(self.book), "file")] if book_file(self.book) else []
        return [*stored_network("player", self.player), *teacher, *book]

    def tools(self) -> Mapping[str, str]:
        anchors = stockfish_version(self.stockfish) if self.rating_games else {}
        return {**library_versions(), "onnxruntime": version("onnxruntime"), **anchors}

    def extent(self) -> str:
        limit = effort_of(self)
        return f"{counted(self.rounds, 'round')} of {self.games:,} self-play games at {limit}"

    def cost(self, inputs: Mapping[str, Step]) -> Cost:
        network, gate = network_of(inputs, self.player), self.competitor()
        speed = pace.simulations(network, self.device)
        own, measured = (
            TYPICAL_PLIES * (side.movetime / 1000 if side.movetime else side.sims / speed)
            for side in (self, gate)
        )
        rated = self.rating_games * (pace.SECONDS_PER_STOCKFISH_GAME + measured / 2)
        playing = self.games * own + min(self.gate_games, USUAL_GATE_GAMES) * measured + rated
        windows = sum(len(in_window(round + 1, self.window)) for round in range(self.rounds))
        positions = self.games * TYPICAL_PLIES
        learnt = windows * positions / (1 - self.teacher_share if self.teacher else 1)
        return Cost(
            self.rounds * playing / pace.cores(self.threads)
            + self.epochs * learnt / pace.training(network, self.device),
            (learnt - (windows - self.rounds) * positions) * BYTES_PER_POSITION,
        )

    def for_pilot(self) -> Mapping[str, Any]:
        return {
            "rounds": min(self.rounds, 2),
            "epochs": 1,
            "sims": min(self.sims, PILOT_SIMS),
            "gate_sims": min(self.gate_sims or self.sims, PILOT_SIMS),
            **{
                key: min(getattr(self, key), PILOT_GAMES)
                for key in ("games", "gate_games", "rating_games")
            },
        }
