"""Cells side by side on this machine, each in a process of its own."""

import io
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from delegate.research.checkout import Checkout
from delegate.research.confined.commit import commit_sites
from delegate.research.design.definition import Arms, source_of
from delegate.research.design.registration import Design
from delegate.research.execution.cells import (
    Cell,
    CellRunner,
    FinishedCell,
    by_arm,
    metrics_by_node,
)
from delegate.research.execution.readiness import open_cache
from delegate.research.execution.versions import Versions
from delegate.research.planning.graph import StepGraph
from delegate.research.site import Site
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.templates import listed


@dataclass(frozen=True)
class SideBySide:
    design: Design
    jobs: int

    def __call__(self, runner: CellRunner, cells: Sequence[Cell]) -> Generator[FinishedCell]:
        """Each cell as soon as it has ended. Closing this stops the rest, which save their work."""
        waiting = by_arm(runner.graph, cells)
        count = min(self.jobs, len(waiting))
        recipe = _RunnerRecipe.of(runner, self.design, count)
        processes: dict[Connection, BaseProcess] = {}
        busy: dict[Connection, Cell] = {}
        try:
            for _ in range(count):
                ours, theirs = multiprocessing.Pipe()
                # Not forked: neither CUDA nor the store's client survives that.
                process = multiprocessing.get_context("spawn").Process(
                    target=_serve, args=(theirs, recipe)
                )
                process.start()
                theirs.close()
                processes[ours] = process
            while waiting or busy:
                for idle in [each for each in processes if each not in busy][: len(waiting)]:
                    busy[idle] = waiting.pop(0)
                    with suppress(ConnectionError):  # Reading its answer will say why.
                        idle.send(busy[idle])
                ready = wait(list(busy))
                for each in [each for each in busy if each in ready]:
                    yield _answer(each, busy.pop(each))
        finally:
            for connection, each_process in processes.items():
                if connection in busy:
                    each_process.terminate()
                connection.close()
            for each_process in processes.values():
                each_process.join()


def side_by_side(design: Design, graph: StepGraph, jobs: int) -> SideBySide | None:
    """None if the cells are to run one at a time, as they must where time decides a result."""
    if jobs == 1:
        return None
    tested = metrics_by_node(design, graph)
    timed = [n.name for n in graph if n.step.depends_on_time() or n.is_timed(tested[n.identity])]
    if timed:
        graph.site.tell(
            f"The results of {listed([*dict.fromkeys(timed)])} depend on time, so the cells run "
            "one at a time, in spite of --jobs."
        )
        return None
    return SideBySide(design, jobs)


@dataclass(frozen=True)
class _RunnerRecipe:
    """What another process needs to make the same `CellRunner`."""

    checkout: Checkout
    study: str
    design: Design
    arms: Arms
    inputs: Mapping[str, str]
    versions: Versions
    pilot: bool
    fresh_since: str | None
    registration: str
    run: int
    keeps_games: bool
    jobs: int

    @classmethod
    def of(cls, runner: CellRunner, design: Design, jobs: int) -> "_RunnerRecipe":
        graph, cache = runner.graph, runner.cache
        return cls(
            checkout=graph.site.checkout,
            study=cache.study,
            design=design,
            arms=graph.filled(),
            inputs=graph.input_hashes,
            versions=cache.versions,
            pilot=cache.pilot,
            fresh_since=cache.fresh_since,
            registration=runner.registration,
            run=runner.run,
            keeps_games=runner.keeps_games,
            jobs=jobs,
        )

    def runner(self) -> CellRunner:
        site = Site(self.checkout)
        commits = commit_sites(site, self.study, self.design.commits)
        graph = StepGraph(self.arms, site, source_of(self.study), commits)
        if changed := changed_keys(self.inputs, graph.input_hashes):
            raise InputError(f"{listed(changed)} changed while the study ran. Restore that.")
        cache = open_cache(self.study, self.design, graph, self.versions)
        cache = replace(cache, pilot=self.pilot, fresh_since=self.fresh_since)
        cache.confirm()
        return CellRunner(graph, cache, self.registration, self.run, self.keeps_games, self.jobs)


class _NoTerminal(io.TextIOWrapper):
    """Progress then comes as lines. The bars of several processes would overwrite each other."""

    def isatty(self) -> bool:
        return False


def _answer(connection: Connection, cell: Cell) -> FinishedCell:
    try:
        answer: FinishedCell | DelegateError = connection.recv()
    except (EOFError, ConnectionError):
        raise DelegateError(
            f"The process for arm {cell[0]}, seed {cell[1]} died, perhaps for lack of memory. The "
            "finished cells are kept. Run the study again, with fewer --jobs."
        ) from None
    if isinstance(answer, DelegateError):
        raise answer
    return answer


def _serve(connection: Connection, recipe: _RunnerRecipe) -> None:
    os.setsid()  # Ctrl-C then reaches only the parent, which stops each process once.
    save_on_sigterm()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    sys.stderr = _NoTerminal(sys.stderr.buffer, errors="replace", line_buffering=True)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        try:
            runner = recipe.runner()
            while True:
                connection.send(runner(connection.recv()))
        except DelegateError as error:
            connection.send(error)


def _end_with_the_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
