"""A site whose steps run in another checkout's code. That code only reports, and ours decides."""

import math
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from delegate.research.checkout import Checkout
from delegate.research.command import STDERR, STDOUT, CommandStep
from delegate.research.confined import links, stopwatch
from delegate.research.confined.client import Worker
from delegate.research.confined.confinement import Confinement
from delegate.research.confined.messages import Examined, MeasuredTimes, Ran, StepDescription
from delegate.research.confined.reported import ReportedStep, reported
from delegate.research.site import (
    Opinion,
    Performed,
    Site,
    StepError,
    StepQuestion,
    WrittenStep,
    opinion_of,
    resolve_step,
)
from delegate.research.sources.imports import Read
from delegate.research.sources.tree import Files
from delegate.research.steps import COMMAND, Job, Kind, Step
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.processes import run_to_end
from delegate.runtime.store import Store, absolute, is_url
from delegate.runtime.templates import listed


class WorkerSite(Site):
    def __init__(self, checkout: Checkout) -> None:
        super().__init__(checkout)
        self._installed: dict[str, Files] = {}
        self._reach: dict[str, list[Path]] = {}
        """For each input that is a path, all that a step must see to read it."""

    @property
    def confinement(self) -> Confinement:
        raise NotImplementedError

    @property
    def root(self) -> Path:
        return self.confinement.folder.resolve()

    @cached_property
    def _worker(self) -> Worker:
        return Worker.of(self.confinement)

    def resolve(self, steps: Sequence[WrittenStep]) -> list[tuple[Kind, Step]]:
        theirs = [each._asdict() for each in steps if not _is_command(each)]
        answers = iter(self._worker.ask("resolve", theirs, StepDescription) if theirs else [])
        found = []
        for each in steps:
            if _is_command(each):
                found.append(resolve_step(each.table, each.place, each.is_registered))
            else:
                name, said = str(each.table.get("kind")), next(answers)
                self._installed[name] = said.installed
                found.append(reported(name, said))
        return found

    def examine(self, questions: Sequence[StepQuestion]) -> list[Opinion]:
        theirs = [
            {"table": step.table, "place": step.kind, "origins": origins, "metrics": metrics}
            for step, origins, metrics in questions
            if isinstance(step, ReportedStep)
        ]
        answers = iter(self._worker.ask("examine", theirs, Examined) if theirs else [])
        return [
            _stricter(each, next(answers))
            if isinstance(each.step, ReportedStep)
            else opinion_of(each)
            for each in questions
        ]

    def reader(self) -> Read:
        return links.reader_within(self.root)

    def perform(self, step: Step, job: Job, place: Store) -> Performed:
        with ExitStack() as stack:
            inputs = {text: stack.enter_context(_local(at)) for text, at in job.inputs.items()}
            seen = [each for text, path in inputs.items() for each in self._reach.get(text, [path])]
            readable = [p for p in seen if os.path.exists(p) and not p.is_relative_to(self.root)]  # noqa: PTH110
            out = stack.enter_context(place.staged()).resolve() / "out"
            located = {text: str(path) for text, path in inputs.items()}
            if isinstance(step, CommandStep):
                return self._command(step, job, located, readable, out)
            assert isinstance(step, ReportedStep)
            return self._step(step, job, located, readable, out)

    def _command(
        self,
        step: CommandStep,
        job: Job,
        inputs: Mapping[str, str],
        readable: list[Path],
        out: Path,
    ) -> Performed:
        with TemporaryDirectory(prefix="delegate-times-") as name:
            times = Path(name).resolve() / "times.json"
            command = [sys.executable, "-I", "-S", stopwatch.__file__, str(times), *step.command]
            with _cleaned(out), self.confinement.place(readable, [out, times.parent]) as place:
                place = place.using(**step.variables(job, inputs, out))
                log, printed = out.with_name(STDERR), out.with_name(STDOUT)
                ended = run_to_end(command, place, log, step.time_limit, printed)
            written = links.read_plain(times, 1000)
        try:
            result = step.result_of(ended, out)
            taken = MeasuredTimes.model_validate_json(written)
        except DelegateError as error:
            raise StepError(str(error)) from error
        except ValueError as error:
            raise StepError("the command tampered with the record of its time.") from error
        return Performed(result, taken.seconds, taken.cpu_seconds)

    def _step(
        self,
        step: ReportedStep,
        job: Job,
        inputs: Mapping[str, str],
        readable: list[Path],
        out: Path,
    ) -> Performed:
        terms = {"arm": job.arm, "seed": job.seed, "own_seed": job.own_seed, "pilot": job.pilot}
        item = {
            "table": step.table,
            "place": step.kind,
            "out": str(out),
            "job": {"inputs": inputs, **terms},
        }
        with _cleaned(out):
            [ran] = self._worker.ask(
                "run", [item], Ran, math.inf, readable, [out], out.with_name(STDERR), self.tell
            )
        if changed := changed_keys(step.tools(), ran.tools):
            raise InputError(f"{listed(changed)} changed while the study ran. Leave tools alone.")
        return Performed(step.result_of(ran, out), ran.seconds, ran.cpu_seconds)

    def _admit(self, text: str, location: Path | str) -> None:
        is_own = isinstance(location, Path) and location.is_relative_to(self.root)
        if not (is_own or self.confinement.may_read(str(location))):
            raise InputError(
                f"{text!r} leads to {location}, which is outside the commit. Commit the input, or "
                "ask the user to list it under `readable` in delegate.toml."
            )


def _is_command(step: WrittenStep) -> bool:
    return step.table.get("kind") == COMMAND.name


def _stricter(question: StepQuestion, said: Examined) -> Opinion:
    """A worker may add to the harness's objections and distinctions, and take none away."""
    assert isinstance(question.step, ReportedStep)
    twin = question.step.twin
    ours = opinion_of(question._replace(step=twin)) if twin else Opinion(None, {})
    yardsticks = {}
    for metric in question.metrics:
        both = dict.fromkeys([ours.yardsticks.get(metric), said.yardsticks.get(metric)])
        yardsticks[metric] = " and ".join(filter(None, both)) or None
    return Opinion(ours.objection or said.objection, yardsticks)


@contextmanager
def _cleaned(out: Path) -> Iterator[None]:
    """Removes links that lead out of `out`, before the block and however it ends."""
    links.remove_strays(out)
    try:
        yield
    finally:
        strays = links.remove_strays(out)
    if strays:
        raise StepError(
            f"it left {listed(strays)} in its folder, which may hold only files, folders and "
            "links to those beside or below them. Write a copy instead."
        )


@contextmanager
def _local(location: str) -> Iterator[Path]:
    """An input as a real file or folder, since a step gets no keys."""
    if not is_url(location):
        yield Path(location)
    elif "" in Store(location).versions():
        parent, _, name = absolute(location).rpartition("/")
        with TemporaryDirectory(prefix="delegate-input-") as scratch:
            yield shutil.copyfile(Store(parent).local(name), Path(scratch).resolve() / name)
    else:
        with Store(location).fetched() as folder:
            yield folder.resolve()
