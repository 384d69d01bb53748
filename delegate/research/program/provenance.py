"""What a reader must know beside a verdict: shared evidence, older code and warnings."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from delegate.research.design.registration import Registration
from delegate.research.design.tests import Test, probe
from delegate.research.evidence import ratings, records
from delegate.research.evidence.estimators import Sample
from delegate.research.evidence.precedents import CONCLUSIVE_MATCHES
from delegate.research.evidence.recipes import kinds_in
from delegate.research.evidence.records import StepRecord
from delegate.research.evidence.runs import RecordedRun
from delegate.research.evidence.study import StudyRun
from delegate.research.evidence.verdicts import Finding, critical_at
from delegate.research.layout import folder_of, is_generated
from delegate.research.sources.code import code_by_kind, code_in
from delegate.research.sources.scope import CodeScope
from delegate.research.sources.tree import Files, reader, working_files
from delegate.research.statistics.levels import level_of
from delegate.research.steps import COMMAND, kinds
from delegate.runtime import hashing
from delegate.runtime.errors import SetupError
from delegate.runtime.git import Git
from delegate.runtime.output import counted

MOST_NAMED = 5
MOST_WARNINGS = 3


class CodeToday:
    """The hash of the code that a record would carry, if its study were run now."""

    def __init__(self, root: Path) -> None:
        self._git = Git(root)
        self._by_listing: dict[tuple[str, ...], Files] = {}
        self._by_kind: dict[str, Files] = {}
        self._hashes: dict[object, str] = {}

    def of(self, registration: Registration) -> str | None:
        """None if one of its kinds of step is not installed."""
        design = registration.design
        used = kinds_in(design, [arm for arm in design.arms if arm not in design.commits])
        if not used <= kinds().keys():
            return None
        key = used, (registration.hash if COMMAND.name in used else None)
        if key not in self._hashes:
            self._look_up(used - self._by_kind.keys() - {COMMAND.name})
            files = self._of_commands(registration) if COMMAND.name in used else {}
            for name in used - {COMMAND.name}:
                files |= self._by_kind[name]
            self._hashes[key] = hashing.of_value(files)
        return self._hashes[key]

    @cached_property
    def _files(self) -> Files:
        files = working_files(self._git)
        return {path: blob for path, blob in files.items() if not is_generated(path)}

    def _look_up(self, names: Iterable[str]) -> None:
        scope, wanted = CodeScope("any", None), [kinds()[name] for name in names]
        try:
            self._by_kind |= code_by_kind(self._git, scope, wanted) if wanted else {}
        except SetupError:
            # This checkout holds the steps' code, and another one's is running.
            read = reader(self._git.folder)
            self._by_kind |= {k.name: code_in(self._files, read, scope, k) for k in wanted}

    def _of_commands(self, registration: Registration) -> Files:
        """The files outside the study's folder are selected once, for all studies alike."""
        listed, folder = registration.design.code, f"{folder_of(registration.study)}/"
        if (key := tuple(listed or ())) not in self._by_listing:
            self._by_listing[key] = CodeScope("no-study", listed).select(self._files, COMMAND)
        common = {p: blob for p, blob in self._by_listing[key].items() if not p.startswith(folder)}
        own = {path: blob for path, blob in self._files.items() if path.startswith(folder)}
        return common | CodeScope(registration.study, listed).select(own, COMMAND)


class Provenance:
    """Writes the notes beside a verdict. Without `code`, it does not check for older code."""

    def __init__(self, runs: Iterable[RecordedRun] = (), code: CodeToday | None = None) -> None:
        self._runs, self._code = runs, code

    def notes(self, run: StudyRun, finding: Finding) -> list[str]:
        notes = [finding.reason] if finding.reason else []
        if finding.verdict and finding.estimate is None and run.valid:
            notes += other_ratings(run, finding.test.arms)
        if _is_unpaired(finding):
            notes.append(
                "The arms differed by the same on every seed, so the interval does not rely on "
                "their pairing. If they must, give the test `exact = true`."
            )
        if shared := self.shared(run, finding.test):
            studies = sorted(set().union(*shared.values()))
            notes.append(f"Not independent: shares {named(list(shared))} with {named(studies)}.")
        if self.is_from_older_code(run):
            notes.append(f"From older code, on {run.records[-1].finished[:10]}.")
        if finding.verdict and (failed := sum(r.error is not None for r in run.records)):
            notes.append(f"{counted(failed, 'cell')} failed before a later try succeeded.")
        if unknown := run.precedents.unknown(run, finding.test.prediction):
            notes.append(f"This clone lacks {counted(unknown, 'earlier attempt')} at it.")
        warnings = warnings_behind(run, finding.test)
        notes += [f"Warning in {warning}" for warning in warnings[:MOST_WARNINGS]]
        if len(warnings) > MOST_WARNINGS:
            notes.append(
                f"The report has {counted(len(warnings) - MOST_WARNINGS, 'more warning')}."
            )
        return notes

    def shared(self, run: StudyRun, test: Test) -> dict[str, set[str]]:
        """For each step behind the test, the other studies that have the very same result."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for arm, name in run.recipes.behind(test):
            steps = [(seed, done) for _, seed, done in _steps(run, [(arm, name)])]
            made = {made for _, done in steps for made in done.artifacts.values()}
            # What a measuring command happens to write says nothing of where its figures are from.
            is_measuring = (
                name == test.step
                and run.registration.design.arms[arm][name]["kind"] == COMMAND.name
            )
            if made and not is_measuring:
                found[name].update(*(self._holders[each] for each in made))
            elif len({(*done.metrics.values(),) for _, done in steps}) >= CONCLUSIVE_MATCHES:
                found[name] |= set.intersection(*(self._holders[_figures(*s)] for s in steps))
        for studies in found.values():
            studies.discard(run.registration.study)
        return {name: studies for name, studies in found.items() if studies}

    def is_from_older_code(self, run: StudyRun) -> bool:
        if self._code is None or not run.is_attempt:
            return False
        is_own_code = kinds_in(run.registration.design) == {COMMAND.name}
        if run.records[0].format < records.FORMAT.version and not is_own_code:
            return True  # A package's steps import delegate, which has changed since.
        return self._code.of(run.registration) not in (None, run.records[0].code)

    @cached_property
    def _holders(self) -> dict[object, set[str]]:
        """The studies that have each artifact, and each step's figures on a seed."""
        holders: defaultdict[object, set[str]] = defaultdict(set)
        for run in self._runs:
            for record in () if run.is_exploratory else run.records:
                for done in record.steps.values():
                    for mark in done.artifacts.values() or [_figures(record.seed, done)]:
                        holders[mark].add(run.registration.study)
        return holders


def warnings_behind(run: StudyRun, test: Test) -> list[str]:
    """The warnings of every step in the test's arms, and of the steps that those read."""
    if not any(done.warnings for record in run.records for done in record.steps.values()):
        return []
    arms = run.registration.design.arms
    places = {(arm, name) for arm in test.arms for name in arms[arm]} | {*run.recipes.behind(test)}
    given = {
        (name, seed, warning): None
        for name, seed, done in _steps(run, sorted(places))
        for warning in done.warnings
    }
    seeds = Counter((name, warning) for name, _, warning in given)
    return [f"{name}, {counted(n, 'seed')}: {warning}" for (name, warning), n in seeds.items()]


def other_ratings(run: StudyRun, arms: Sequence[str]) -> list[str]:
    """The sound ratings in a finished run that no test is about, each at 95%."""
    design, found = run.registration.design, []
    tested = {(arm, test.step) for test in design.tests for arm in test.arms}
    critical = critical_at(level_of(1, 1), len(run.seeds))
    for arm in arms:
        for name, table in design.arms[arm].items():
            if table["kind"] == ratings.RATE and (arm, name) not in tested:
                test = probe(f"{name}.elo", arm)
                estimate = Sample(design, test, run.cells, run.seeds).measured(critical).estimate
                if estimate:
                    found.append(f"Also measured, with no test: {test.subject} is {estimate}.")
    return found


def _steps(
    run: StudyRun, places: Iterable[tuple[str, str]]
) -> Iterator[tuple[str, int, StepRecord]]:
    for arm, name in places:
        for seed in run.seeds:
            if (record := run.cells.get((arm, seed))) and name in record.steps:
                yield name, seed, record.steps[name]


def _figures(seed: int, done: StepRecord) -> tuple[float, ...]:
    return seed, *done.metrics.values()


def named(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _is_unpaired(finding: Finding) -> bool:
    estimate, values = finding.estimate, finding.values
    is_constant = len(finding.test.arms) > 1 and len(values) > 1 and len({*values}) == 1
    return is_constant and estimate is not None and 0 < estimate.high - estimate.low < math.inf
