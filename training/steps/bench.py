"""The step that measures the engine's speed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, ClassVar

from delegate.research.steps import Cost, Input, Job, Metric, Result, Step
from delegate.runtime.errors import SetupError
from training.bench.measure import RATIOS, BenchSettings, Measure, bench
from training.programs import program_digest
from training.steps.chess import NETWORK, ChessStep, stockfish_version

FIGURES = sorted(
    {*RATIOS, *(f for pair in RATIOS.values() for f in pair), "client_us_per_position"}
)


class Bench(BenchSettings, ChessStep):
    metrics: ClassVar = dict.fromkeys(FIGURES, Metric(least=0, is_timing=True))

    def run(self, job: Job) -> Result:
        networks = {"sparse": job.locate(self.sparse), "resnet": job.locate(self.resnet)}
        return Result(bench(self.narrowed(BenchSettings, **networks)).figures)

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [
            Input(family, text, NETWORK)
            for family, text in (("sparse", self.sparse), ("resnet", self.resnet))
            if not text.startswith((f"{family}-", "twin-"))
        ]

    def tools(self) -> Mapping[str, str]:
        found = {name: version(name) for name in ("onnxruntime", "torch")}
        if self.peer:
            found[self.peer] = f"sha256={program_digest([self.peer])[:16]}"
        if self.wants(Measure.CLIENT):
            with suppress(SetupError):  # The benchmark itself says whether it can do without.
                found |= stockfish_version(self.stockfish)
        return found

    def extent(self) -> str:
        timed = []
        if self.wants(Measure.SPARSE) or self.wants(Measure.THREADS):
            timed.append(self.sparse)
        if self.wants(Measure.RESNET):
            timed.append(self.resnet)
        return ", ".join([*timed, f"{self.seconds:g} s a figure"])

    def cost(self, inputs: Mapping[str, Step]) -> Cost:
        return Cost(self.seconds * (len(self.only or Measure) + 1))

    def for_pilot(self) -> Mapping[str, Any]:
        return {"seconds": min(self.seconds, 0.2)}
