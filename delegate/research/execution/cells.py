"""Running cells: one arm's steps for one seed, each ending in a record."""

import gzip
import platform
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil

from delegate.research.design.registration import Design
from delegate.research.evidence.records import Record, SavedGames, StepRecord
from delegate.research.evidence.verdicts import needed_metrics
from delegate.research.execution.cache import MissingMetricError, StepCache
from delegate.research.layout import GAMES
from delegate.research.planning.graph import StepGraph, StepNode
from delegate.research.site import StepError
from delegate.runtime import hashing
from delegate.runtime.files import write_atomically
from delegate.runtime.output import duration, note

Cell = tuple[str, int]
"""An arm and a seed."""


class FinishedCell(NamedTuple):
    record: Record
    games: dict[str, bytes]
    """The files that the record names, by their paths in the study's folder."""
    is_hopeless: bool
    """Whether the other cells would fail as this one did."""


def metrics_by_node(design: Design, graph: StepGraph) -> defaultdict[str, list[str]]:
    needed: defaultdict[str, list[str]] = defaultdict(list)
    for test in design.tests:
        for arm in test.arms:
            needed[graph.arms[arm][test.step].identity] += needed_metrics(design, test)
    return needed


@dataclass(frozen=True)
class CellRunner:
    """Runs a cell, here or on a node, and writes to the store alone."""

    graph: StepGraph
    cache: StepCache
    registration: str
    run: int
    keeps_games: bool
    jobs: int = 1
    """How many cells run side by side on its machine."""

    def __call__(self, cell: Cell) -> FinishedCell:
        (arm, seed), steps, games, failure = cell, {}, dict[str, bytes](), None
        try:
            for name, node in self.graph.arms[arm].items():
                steps[name] = self._finish(node, seed, games)
        except StepError as error:
            failure = error
        tools = {"delegate": version("delegate"), "python": platform.python_version()}
        record = Record(
            registration=self.registration,
            run=self.run,
            arm=arm,
            seed=seed,
            steps=steps,
            error=failure and str(failure),
            code=self.cache.versions.code,
            tools=tools | self.cache.versions.recorded_tools,
            hardware=_hardware(self.jobs),
            finished=now(),
        )
        return FinishedCell(record, games, isinstance(failure, MissingMetricError))

    def _finish(self, node: StepNode, seed: int, games: dict[str, bytes]) -> StepRecord:
        entry = self.cache.obtain(node, seed)
        if not self.keeps_games or entry.games is None:
            return entry.done
        played = self.cache.out(node, entry.done.key).local(entry.games)
        packed = gzip.compress(played.read_bytes(), mtime=0)
        digest = hashing.of_bytes(packed)
        # Named by content, so that no later run can write over the games of a record.
        path = f"{GAMES}/{node.name}-{seed}-{digest[:8]}{played.suffix}.gz"
        games[path] = packed
        return entry.done.model_copy(update={"games": SavedGames(path=path, sha256=digest)})


CellPool = Callable[[CellRunner, Sequence[Cell]], Generator[FinishedCell]]
"""Runs cells somewhere else, in an order of its own."""


def run_cells(
    graph: StepGraph,
    cache: StepCache,
    cells: Sequence[Cell],
    registration: str,
    run: int,
    folder: Path | None,
    spread: CellPool | None = None,
) -> Generator[Record]:
    """A record for each cell, failed or not. Games are saved under `folder`, if there is one."""
    runner = CellRunner(graph, cache, registration, run, keeps_games=folder is not None)
    with closing(_away(spread, runner, cells) if spread else _here(runner, cells)) as finished:
        for ended in finished:
            if ended.record.error:
                graph.site.tell(f"Failed: {ended.record.error}")
            for path, packed in ended.games.items():
                assert folder
                write_atomically(folder / path, packed)
            yield ended.record
            if ended.is_hopeless:
                return


def by_arm(graph: StepGraph, cells: Sequence[Cell]) -> list[Cell]:
    """For a pool. The arms of one seed would wait for each other at the steps that they share."""
    arms = list(graph.arms)
    return sorted(cells, key=lambda cell: arms.index(cell[0]))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _here(runner: CellRunner, cells: Sequence[Cell]) -> Generator[FinishedCell]:
    started = time.monotonic()
    for count, (arm, seed) in enumerate(cells):
        left = (time.monotonic() - started) / max(count, 1) * (len(cells) - count)
        ahead = f", about {duration(left)} left" if count >= len(runner.graph.arms) else ""
        if runner.graph.site.foresee and count >= 2 * len(runner.graph.arms):
            runner.graph.site.foresee(left)
        cell = f"{runner.cache.study}: arm {arm}, seed {seed}"
        runner.graph.site.tell(f"[{count + 1}/{len(cells)}] {cell}{ahead}")
        yield runner((arm, seed))


def _away(spread: CellPool, runner: CellRunner, cells: Sequence[Cell]) -> Generator[FinishedCell]:
    with closing(spread(runner, cells)) as finished:
        for count, ended in enumerate(finished, 1):
            cell = f"arm {ended.record.arm}, seed {ended.record.seed}"
            note(f"[{count}/{len(cells)}] {runner.cache.study}: {cell} has ended")
            yield ended


def _hardware(jobs: int) -> dict[str, str | int]:
    cpu = platform.machine()
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        cpu = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    hardware: dict[str, str | int] = {
        "system": platform.system(),
        "cpu": cpu.strip(),
        "cores": cores or 1,
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    }
    if jobs > 1:
        hardware["jobs"] = jobs
    return hardware
