"""The steps that make a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, model_validator

from delegate.research.steps import Cost, Input, Job, Metric, Result, Step
from delegate.runtime.output import counted
from training.arena.play.entrants import stockfish_at
from training.data.dataset import Dataset
from training.data.label import label
from training.data.settings import DEFAULT_DEPTH, DEFAULT_POSITIONS, ImportSettings, LabelSettings
from training.programs import option_files
from training.steps import pace
from training.steps.chess import DATASET, ChessStep, stockfish_version, stored_network

PILOT_POSITIONS = 2_000
BYTES_PER_POSITION = 96


class DatasetStep(ChessStep):
    metrics: ClassVar = {"positions": Metric(least=1), "games": Metric(least=1)}
    makes = DATASET
    reusable = True
    loads: ClassVar[tuple[str, ...]] = ()

    def likely_positions(self) -> float | None:
        raise NotImplementedError


class Label(LabelSettings, DatasetStep):
    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = {key for key, value in values.items() if value is not None}
        if not given & {"positions", "minutes", "source"}:
            values = values | {"positions": DEFAULT_POSITIONS}
        return values if given & {"depth", "nodes"} else values | {"depth": DEFAULT_DEPTH}

    def require_ready(self) -> None:
        super().require_ready()
        stockfish_at(self.stockfish).engine.require_options(self.uci_options)

    def run(self, job: Job) -> Result:
        source = self.source and job.locate(str(self.source))
        player = self.player and job.locate(self.player)
        settings = self.narrowed(LabelSettings, seed=job.own_seed, source=source, player=player)
        result = _result(label(job.out.location, settings))
        # Within a budget of time, the number of workers decides how much is labelled.
        return (
            replace(result, settings={"workers": self.workers or pace.cores(None)})
            if self.minutes
            else result
        )

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        if self.source:
            return [Input("source", str(self.source), "file")]
        return stored_network("player", self.player)

    def tools(self) -> Mapping[str, str]:
        return stockfish_version(self.stockfish) | option_files(self.option)

    def extent(self) -> str:
        budgets = [
            f"{self.positions:,} positions" if self.positions else "",
            f"{counted(self.minutes, 'minute')} of labels" if self.minutes else "",
        ]
        effort = f"depth {self.depth}" if self.depth else f"{self.nodes:,} nodes"
        return f"{' or '.join(filter(None, budgets)) or 'labels'} at {effort}"

    def likely_positions(self) -> float | None:
        affordable = self.minutes and 60 * self.minutes * self._rate()
        return min(filter(None, [self.positions, affordable]), default=None)

    def cost(self, inputs: Mapping[str, Step]) -> Cost | None:
        positions = self.likely_positions()
        return Cost(positions / self._rate(), positions * BYTES_PER_POSITION) if positions else None

    def for_pilot(self) -> Mapping[str, Any]:
        positions = min(self.positions or PILOT_POSITIONS, PILOT_POSITIONS)
        return {"positions": positions, "minutes": min(self.minutes or 0.25, 0.25)}

    def _rate(self) -> float:
        return self.likely_rate * pace.cores(self.workers)


class Import(ImportSettings, DatasetStep):
    loads = ("training.data.importing",)

    files: list[str] = Field(min_length=1)
    """The `.npz` files, or those of Lichess's evaluations, in order."""

    def run(self, job: Job) -> Result:
        from training.data.importing import import_files

        paths = [Path(job.locate(file)) for file in self.files]
        return _result(import_files(paths, job.out.location, self.narrowed(ImportSettings)))

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [Input("files", file, "file") for file in self.files]

    def tools(self) -> Mapping[str, str]:
        return {"numpy": version("numpy")}

    def extent(self) -> str | None:
        return f"up to {self.max_positions:,} positions" if self.max_positions else None

    def likely_positions(self) -> float | None:
        return self.max_positions

    def cost(self, inputs: Mapping[str, Step]) -> Cost | None:
        positions = self.max_positions
        return Cost(positions / pace.IMPORTS, positions * BYTES_PER_POSITION) if positions else None

    def for_pilot(self) -> Mapping[str, Any]:
        return {"max_positions": min(self.max_positions or PILOT_POSITIONS, PILOT_POSITIONS)}


def _result(dataset: Dataset) -> Result:
    counts = {"positions": dataset.positions, "games": dataset.games}
    return Result(counts, {"dataset": dataset.fingerprint})
