"""The table of running studies and of theories, and the page about each."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from delegate.dashboard import curves
from delegate.dashboard.charts import side_by_side
from delegate.dashboard.lines import Line, Span, line
from delegate.dashboard.source import Listing, Page, Row
from delegate.dashboard.underway import RunningStep, RunningStudy, running_steps, running_studies
from delegate.harness.state.repository import Repository
from delegate.research.checkout import Checkout
from delegate.research.evidence.study import StudyRun
from delegate.research.evidence.verdicts import Finding
from delegate.research.pages.status import Program, read_program
from delegate.research.program.provenance import Provenance
from delegate.research.program.standing import TheoryStanding
from delegate.runtime.errors import DelegateError

PROGRAM_SECONDS = 10
"""Between readings of the theories, each of which goes through the repository's history."""

_STYLES = {
    "supported": "green",
    "refuted": "red",
    "invalid": "red",
    "running": "bold cyan",
    "contested": "yellow",
    "inconclusive": "yellow",
    "partly supported": "yellow",
    "untested": "dim",
}

_Item = tuple[Row, Callable[[int], list[Line]]]


class Research:
    columns: Sequence[str] = ("THEORY OR STUDY", "STATE", "PROGRESS", "TITLE")
    pages: Sequence[Page] = (Page("Evidence"),)
    when_empty = "No theories yet. Start one with: delegate study new ID"

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._checkout: Checkout | None = None
        self._program, self._program_due = Program([], []), 0.0
        self._pids: list[int] = []
        self._pages: dict[str, Callable[[int], list[Line]]] = {}

    def listing(self) -> Listing:
        self._checkout = self._checkout or Checkout.around(self._repository.root)
        studies = list(running_studies(self._repository))
        running = list(_underway(studies, list(running_steps(self._checkout))))
        pids = [study.pid for study in studies]
        if time.monotonic() > self._program_due or pids != self._pids:
            self._read_program()
        items = [*running, *_of_program(self._program)]
        self._pids, self._pages = pids, {row.key: page for row, page in items}
        headline = f"{len(running)} running · theories: {len(self._program.theories)}"
        return Listing(headline, [row for row, _ in items])

    def page(self, key: str, page: Page, width: int) -> list[Line]:
        write = self._pages.get(key)
        return write(width) if write else []

    def _read_program(self) -> None:
        try:
            self._program = read_program(self._repository.root)
        except DelegateError as error:
            self._program = Program([], [str(error)])
        self._program_due = time.monotonic() + PROGRAM_SECONDS


def _underway(studies: list[RunningStudy], steps: list[RunningStep]) -> Iterator[_Item]:
    for study in studies:
        run, own = study.run, [step for step in steps if step.pid == study.pid]
        name, title = run.registration.study, run.registration.design.title
        row = _row(f"{study.root}:{name}", name, "running", _progress(run), title)
        yield row, partial(_study_page, run, own)
    for step in steps:
        if all(step.pid != study.pid for study in studies):
            title = f"A pilot, or another repository's study (process {step.pid})"
            row = _row(f"process {step.pid}", f"{step.kind} step", "running", "", title)
            yield row, partial(_step_page, step)


def _of_program(program: Program) -> Iterator[_Item]:
    if problems := program.problems:
        row = _row("problems", "problems", "invalid", "", problems[0])
        yield row, lambda _: [line(problem, "red") for problem in problems]
    for standing in program.theories:
        theory, still_open = standing.theory, f"{len(standing.open)} open"
        row = _row(f"theory {theory.id}", theory.id, standing.status, still_open, theory.title)
        yield row, partial(_theory_page, standing, program.provenance)
        for attempt in standing.attempts:
            run, fate = attempt.run, attempt.fate
            key, state = f"{run.registration.hash} {run.number}", run.state
            labels = [run.label, run.registration.design.title]
            if fate == "abandoned":
                # Another attempt may be at the same run of the same registration.
                key += "".join(f" {record.hash}" for record in run.records[-1:])
                labels.insert(0, "or not yet landed")
            title = ": ".join(filter(None, labels))
            state = state if fate == "current" else fate
            row = _row(key, f"└ {attempt.study}", state, _progress(run), title)
            yield row, partial(_study_page, run, [])


def _row(key: str, name: str, state: str, progress: str, title: str) -> Row:
    return Row(key, (Span(name), _state(state), Span(progress), Span(title)))


def _state(state: str, after: str = "") -> Span:
    return Span(state + after, _STYLES.get(state, ""))


def _progress(run: StudyRun) -> str:
    return f"{len(run.cells)}/{len(run.cells) + len(run.missing)} cells"


def _outcome(finding: Finding, remark: str) -> Line:
    estimate = f"{finding.estimate} " if finding.estimate else ""
    ruling = Span(f"{finding.ruling} ", _STYLES.get(str(finding.counts_as), ""))
    return Span("   "), ruling, Span(estimate + remark)


def _theory_page(standing: TheoryStanding, provenance: Provenance, width: int) -> list[Line]:
    counts = f"Attempts: {standing.tally}. The theory is {standing.summary}."
    lines = [line(standing.theory.title, "bold"), line(counts, "dim")]
    for each in standing.predictions:
        wording = Span(f"(withdrawn) {each.wording}" if each.withdrawn else each.wording)
        lines += [line(), (Span(f"{each.id} ", "bold"), _state(each.status, " "), wording)]
        for evidence in each.evidence:
            for finding in evidence.findings:
                lines.append(_outcome(finding, f"in {evidence.source}: {finding.scale}"))
                notes = [finding.claim, *provenance.notes(evidence.attempt.run, finding)]
                lines += [line(f"      {note}", "dim") for note in notes]
    return lines


def _study_page(run: StudyRun, steps: list[RunningStep], width: int) -> list[Line]:
    lines: list[Line] = []
    for finding in run.findings:
        lines.append((Span(f"{finding.test.prediction} ", "bold"), Span(finding.claim)))
        if finding.verdict:
            lines.append(_outcome(finding, finding.scale))
        if finding.reason:
            lines.append(line(f"      {finding.reason}", "dim"))
    failed = {(r.arm, r.seed): r.error for r in run.records if (r.arm, r.seed) not in run.cells}
    for (arm, seed), error in failed.items():
        lines.append(line(f"Failed: arm {arm}, seed {seed}: {error}", "red"))
    lines += [line(), *side_by_side(curves.of_cells(run), width)]
    return lines + [each for step in steps for each in _step_page(step, width)]


def _step_page(step: RunningStep, width: int) -> list[Line]:
    lines: list[Line] = [
        (Span(f"Running a {step.kind} step ", "bold cyan"), Span(step.folder.name, "dim"))
    ]
    for name, content in step.histories():
        if charts := curves.of_history(content):
            lines += [line(name, "dim"), *side_by_side(charts, width)]
    return lines
