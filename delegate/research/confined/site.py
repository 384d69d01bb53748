"""The site of a candidate's steps. The harness decides, and the candidate's code only reports."""

import math
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from delegate.research.confined.watch import CheckoutWatch
from delegate.research.layout import DEFINITION, STUDIES, is_generated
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
from delegate.research.sources.code import code_in, installed_code
from delegate.research.sources.imports import Read
from delegate.research.sources.scope import CodeScope
from delegate.research.sources.tree import Files, working_files
from delegate.research.steps import COMMAND, Job, Kind, Step
from delegate.runtime import hashing
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.processes import run_to_end
from delegate.runtime.store import Store, absolute, is_url
from delegate.runtime.templates import listed


class ConfinedSite(Site):
    def __init__(
        self,
        checkout: Checkout,
        confinement: Confinement,
        store: Store,
        tell: Callable[[str], None],
    ) -> None:
        super().__init__(checkout)
        self._confinement, self._store, self._tell = confinement, store, tell
        self._watch = CheckoutWatch(self.root, checkout.git)
        self._worker = Worker(confinement, os.path.lexists(self.root / ".venv/bin/delegate"))
        self._files = working_files(checkout.git)
        self._read_committed = links.reader_within(checkout.root.resolve())
        self._installed: dict[str, Files] = {}
        self._reach: dict[str, list[Path]] = {}
        """For each input that is a path, all that a step must see to read it."""

    @property
    def root(self) -> Path:
        return self._confinement.folder.resolve()

    @cached_property
    def untrusted_tag(self) -> str:
        """A hash of all the candidate's code, since an untrusted step may run any of it."""
        return hashing.of_value({p: blob for p, blob in self._files.items() if _may_run(p)})

    def store(self) -> Store:
        return self._store

    def tell(self, text: str) -> None:
        self._tell(text)

    def resolve(self, steps: Sequence[WrittenStep]) -> list[tuple[Kind, Step]]:
        theirs = [each._asdict() for each in steps if not _is_command(each)]
        answers = iter(self._worker.ask("resolve", theirs, StepDescription))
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
        answers = iter(self._worker.ask("examine", theirs, Examined))
        return [
            _stricter(each, next(answers))
            if isinstance(each.step, ReportedStep)
            else opinion_of(each)
            for each in questions
        ]

    def find(self, text: str) -> Path | None:
        if "\0" in text:
            return None
        main = self.checkout.main.resolve()
        for path in (self.root / text, main / text):
            if os.path.exists(path):  # noqa: PTH110
                self._reach[text] = links.reach_of(path, lambda real: self._admit(text, real))
                return self._reach[text][0]
        # Refuse a missing path too, or the error would tell the candidate which files exist.
        if not (wanted := Path(os.path.realpath(main / text))).is_relative_to(main):
            self._admit(text, wanted)
        return None

    def bucket(self, url: str) -> Store:
        self._admit(url, absolute(url))
        return Store(url)

    def code(self, scope: CodeScope, used: Iterable[Kind]) -> dict[str, Files]:
        kinds = list(used)
        code = self._code(scope, kinds)

        def is_code(path: str) -> bool:
            return any(scope.holds(path, kind) or path in code[kind.name] for kind in kinds)

        def matters(path: str) -> bool:
            inputs = (each for reach in self._reach.values() for each in reach)
            return is_code(path) or any((self.root / path).is_relative_to(each) for each in inputs)

        if unlike := self._watch.unlike_the_commit(matters):
            raise InputError(
                f"`setup` changed {listed(unlike)}, so the study would not run on the commit. "
                "Commit what it makes of them, or have it leave them alone."
            )
        if changed := self._watch.changes(is_code):
            raise InputError(
                f"The study changed {listed(changed)} in the repository, so its last step is not "
                "kept. Have steps write to their own folder, DELEGATE_OUT."
            )
        return code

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

    def _code(self, scope: CodeScope, kinds: list[Kind]) -> dict[str, Files]:
        if not self._worker.is_the_candidates:
            return {
                k.name: installed_code(k, self.checkout.root) or self._committed(scope, k)
                for k in kinds
            }
        return {k.name: self._installed.get(k.name, {}) | self._committed(scope, k) for k in kinds}

    def _committed(self, scope: CodeScope, kind: Kind) -> Files:
        return code_in(self._files, self._read_committed, scope, kind)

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
            with _cleaned(out), self._confinement.place(readable, [out, times.parent]) as place:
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
                "run", [item], Ran, math.inf, readable, [out], out.with_name(STDERR), self._tell
            )
        if changed := changed_keys(step.tools(), ran.tools):
            raise InputError(f"{listed(changed)} changed while the study ran. Leave tools alone.")
        return Performed(step.result_of(ran, out), ran.seconds, ran.cpu_seconds)

    def _admit(self, text: str, location: Path | str) -> None:
        is_own = isinstance(location, Path) and location.is_relative_to(self.root)
        if not (is_own or self._confinement.may_read(str(location))):
            raise InputError(
                f"{text!r} leads to {location}, which is outside the commit. Commit the input, or "
                "ask the user to list it under `readable` in delegate.toml."
            )


def _is_command(step: WrittenStep) -> bool:
    return step.table.get("kind") == COMMAND.name


def _may_run(path: str) -> bool:
    """Prose and definitions are left out, so that an amendment repeats only what it touches."""
    is_definition = path.startswith(f"{STUDIES}/") and path.endswith(f"/{DEFINITION}")
    return not (is_generated(path) or is_definition or path.endswith(".md"))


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
