"""The audit: every check of a study that needs neither the store nor any training."""

import gzip
import math
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from delegate.research.evidence.estimators import own_interval
from delegate.research.evidence.records import StepRecord
from delegate.research.evidence.study import Study, StudyRun
from delegate.research.evidence.verdicts import values_of, verdict_of
from delegate.research.forecasting.power import rule_of
from delegate.research.layout import REPORT, folder_of
from delegate.research.pages.report import result_rows, verdict_row
from delegate.research.program.attempts import Attempt, in_program
from delegate.research.program.history import History
from delegate.research.program.integrity import load_study
from delegate.research.statistics.intervals import Estimate, over_games, over_seeds
from delegate.research.steps import kinds
from delegate.research.wording import inert, with_interval
from delegate.runtime import chess
from delegate.runtime.errors import DelegateError, SetupError

TOLERANCE = 1e-3
"""Another machine's arithmetic may tip the rounding of a recomputed figure."""


@dataclass(frozen=True)
class Audit:
    study: Study
    recomputed: list[str]
    """The metrics that were computed again from saved games."""
    reported: list[str]
    """The metrics that are taken on the records' word."""
    report_is_current: bool
    notes: list[str]

    @property
    def problems(self) -> list[str]:
        stale = (
            f"{folder_of(self.study.id)}/{REPORT} does not state the verdicts and figures that "
            f"the records give. Run `delegate study report {self.study.id}`."
        )
        return self.study.problems if self.report_is_current else [*self.study.problems, stale]

    @property
    def passed(self) -> bool:
        return not self.problems


def audit(root: Path, study: str, history: History, known: list[Attempt] | None = None) -> Audit:
    """`known` saves reading the other studies again, when all are audited."""
    found, folder = load_study(root, study, history), root / folder_of(study)
    problems = [*found.problems, *_rule_problems(found)]
    designs = {each.hash: each.design for each in found.registrations}
    recomputed, reported, seen = set[str](), set[str](), set[str]()
    replayed = [] if problems else found.records
    for record in replayed:
        for name, done in record.steps.items():
            again: dict[str, float] = {}
            if done.games:
                if (replay := done.model_dump_json()) in seen:
                    continue
                seen.add(replay)
                kind = designs[record.registration].arms[record.arm].get(name, {}).get("kind")
                again, faults = _replay(folder, str(kind), done)
                problems += [f"{folder_of(study)}/{done.games.path}: {fault}" for fault in faults]
            recomputed |= {f"{name}.{metric}" for metric in again.keys() & done.metrics.keys()}
            reported |= {f"{name}.{metric}" for metric in done.metrics.keys() - again.keys()}

    found = replace(found, problems=problems)
    if found.records and not problems:
        tested = {test.metric for design in designs.values() for test in design.tests}
        reported |= tested - recomputed
    notes = ["This clone is shallow, so older history was not checked."] if history.cut_at else []
    finished = [run for run in found.runs if run.state == "finished"]
    verdicts = [verdict_row(each) for run in finished for each in run.findings]
    shown = [run for run in finished if run.valid and run.registration is found.registrations[-1]]
    is_current = _states(folder, [*verdicts, *(row for run in shown for row in result_rows(run))])
    is_of_format_1 = all(each.format == 1 for each in found.registrations)
    if not is_current and is_of_format_1 and _is_earlier_report(folder, finished):
        is_current = True
        notes.append(
            f"{REPORT} was written by an earlier release, whose tables and intervals may "
            "differ from these. `delegate study report` writes all reports again."
        )
    found = in_program(root, found, known)
    return Audit(found, sorted(recomputed), sorted(reported), is_current, notes)


def _rule_problems(study: Study) -> Iterator[str]:
    for each in study.registrations:
        own, due = each.rule, rule_of(each.design)
        if own and due:
            is_close = math.isclose(own.critical, due.critical, rel_tol=1e-6)
            agrees = is_close and own.confidence == due.confidence
        else:
            agrees = own == due
        if not agrees:
            yield f"Registration {each.number} of {study.id} has a rule that its design does not."


def _replay(folder: Path, kind: str, done: StepRecord) -> tuple[dict[str, float], list[str]]:
    """The metrics that the games give, and how they differ from the record's."""
    assert done.games
    if kind not in kinds():
        if kind in chess.KINDS:
            raise SetupError(f"The audit of `{kind}` steps {chess.NOT_INSTALLED}")
        raise SetupError(f"Games of `{kind}` steps need the package that offers them. Install it.")
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch, Path(done.games.path).stem)
        try:
            unpacked.write_bytes(gzip.decompress((folder / done.games.path).read_bytes()))
            again = dict(kinds()[kind].load().recompute(unpacked))
        except (DelegateError, gzip.BadGzipFile, EOFError, zlib.error) as error:
            return {}, [str(error).replace(str(unpacked), "the games")]
    return again, [
        f"the games give {metric} = {value:g}, and the record says {done.metrics[metric]:g}."
        for metric, value in again.items()
        if metric in done.metrics
        and not math.isclose(value, done.metrics[metric], rel_tol=TOLERANCE)
    ]


def _states(folder: Path, rows: Iterable[str]) -> bool:
    path = folder / REPORT
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    unpadded = re.sub(" +", " ", text)
    return all(re.sub(" +", " ", row) in unpadded for row in rows)


def _is_earlier_report(folder: Path, finished: list[StudyRun]) -> bool:
    """One of this release may have the same verdicts, but only it mentions `study export`."""
    return not _states(folder, ["study export"]) and _states(folder, _rows_of_format_1(finished))


def _rows_of_format_1(runs: Iterable[StudyRun]) -> Iterator[str]:
    """The rows as the release with format 1 wrote them. It averaged every metric as recorded."""
    for run in runs:
        assert run.registration.rule
        design, critical = run.registration.design, run.registration.rule.critical
        for test in design.tests:
            if design.unit == "seeds":
                estimate = over_seeds(values_of(test, run.cells, run.seeds), critical)
            else:
                steps = [run.cells[arm, run.seeds[0]].steps[test.step] for arm in test.arms]
                arm = own_interval(steps[0], test.name)
                against = own_interval(steps[1], test.name) if test.against else Estimate(0, 0, 0)
                estimate = over_games(arm, against, critical)
            cells = [test.prediction, inert(test.claim), with_interval(*estimate)]
            yield f"| {' | '.join(cells)} | **{verdict_of(test, estimate)}** |"
