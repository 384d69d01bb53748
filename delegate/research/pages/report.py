"""`report.md` and its figures, made from a study's registrations and records alone."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from delegate.research import wording
from delegate.research.design.registration import Design, FrozenCommit, design_changes
from delegate.research.evidence.estimators import Sample
from delegate.research.evidence.recipes import kinds_in
from delegate.research.evidence.records import Record, StepRecord
from delegate.research.evidence.study import Study, StudyRun
from delegate.research.evidence.verdicts import Finding
from delegate.research.layout import FIGURES, REPORT, folder_of
from delegate.research.pages.figures import draw
from delegate.research.pages.plots import plots_of
from delegate.research.pages.results import metrics_of, result_of, results_of, table_of
from delegate.research.program.provenance import Provenance, other_ratings
from delegate.research.steps import COMMAND
from delegate.runtime.files import write_atomically
from delegate.runtime.formatting import with_aligned_tables
from delegate.runtime.output import counted, duration
from delegate.runtime.templates import render

MOST_VALUES = 4
MOST_COLUMNS = 5


class StepSummary(NamedTuple):
    """A step, as all arms have it."""

    name: str
    kind: str
    common: list[str]
    by_arm: dict[str, list[str]]
    """Empty if every arm runs it alike."""


class RunResults(NamedTuple):
    run: StudyRun
    tables: list[list[list[str]]]
    plots: dict[str, str]
    """The caption of each file."""


def write_report(root: Path, study: Study) -> Path:
    folder, runs = root / folder_of(study.id), study.runs_of(study.registrations[-1])
    figures = _write_tests_figures(folder, study)
    results = [_write_plots(folder, run) for run in runs if run.records and run.valid]
    write_atomically(folder / REPORT, with_aligned_tables(_render(study, figures, results)))
    return folder / REPORT


def verdict_row(finding: Finding) -> str:
    """The audit looks for this in the report, so it must stay as it is."""
    test, verdict = finding.test, f"**{finding.verdict}**" if finding.verdict else "no verdict"
    cells = [test.prediction, wording.inert(finding.claim), str(finding.estimate or ""), verdict]
    return f"| {' | '.join(cells)} |"


def result_rows(run: StudyRun) -> Iterator[str]:
    """Those of the tables of results, which the audit looks for too."""
    by_seed = [_by_seed(run, test.metric) for test in run.registration.design.tests]
    for _, *rows in [*_tables(run), *by_seed]:
        yield from (f"| {' | '.join([wording.inert(row[0]), *row[1:]])} |" for row in rows)


def failures(records: list[Record]) -> list[str]:
    return [f"arm {r.arm}, seed {r.seed}: {r.error}" for r in records if r.error is not None]


def warnings_of(run: StudyRun) -> list[str]:
    reasons = dict.fromkeys(each.reason for each in run.findings if each.reason)
    return [*reasons, *_warnings(list(run.records))]


def _write_tests_figures(folder: Path, study: Study) -> dict[str, str]:
    """The claim that each file shows."""
    latest, figures = study.registrations[-1], {}
    finished = [run for run in study.runs_of(latest) if run.state == "finished"]
    for index in range(len(latest.design.tests)):
        path = f"{FIGURES}/registration-{latest.number}-test-{index + 1}.svg"
        findings = {_name(run): run.findings[index] for run in finished}
        if drawn := {name: each for name, each in findings.items() if each.estimate}:
            figures[path] = next(iter(drawn.values())).claim
            write_atomically(folder / path, draw(drawn))
        elif findings:
            (folder / path).unlink(missing_ok=True)
    return figures


def _write_plots(folder: Path, run: StudyRun) -> RunResults:
    results, captions = results_of(run), {}
    for plot in plots_of(run, results):
        path = f"{FIGURES}/registration-{run.registration.number}-run-{run.number}-{plot.name}.svg"
        write_atomically(folder / path, plot.svg)
        captions[path] = plot.caption
    return RunResults(run, _tables(run), captions)


def _tables(run: StudyRun) -> list[list[list[str]]]:
    results, tables = results_of(run), []
    for step in metrics_of(run):
        own = [metric for metric in results if metric.startswith(f"{step}.")]
        parts = math.ceil(len(own) / MOST_COLUMNS)
        size = math.ceil(len(own) / parts)
        tables += [table_of(results, own[n : n + size]) for n in range(0, len(own), size)]
    return tables


def _render(study: Study, figures: dict[str, str], results: list[RunResults]) -> str:
    latest = study.registrations[-1]
    runs = study.runs_of(latest)
    spent = {done.key: done for record in study.records for done in record.steps.values()}
    return render(
        "report.md",
        study=study,
        latest=latest,
        design=latest.design,
        runs=runs,
        figures=figures,
        results=results,
        commits=_commits(latest.design),
        jobs=max((int(record.hardware.get("jobs", 1)) for record in study.records), default=1),
        steps=list(_rows(latest.design, [record for run in runs for record in run.records])),
        amendments=list(zip(study.registrations, study.registrations[1:], strict=False)),
        failures=failures(study.records),
        warnings=_warnings(study.records),
        notes=Provenance(study.precedents.runs).notes,
        other_ratings=other_ratings,
        has_matches=any(
            Sample(latest.design, test, {}, []).is_match for test in latest.design.tests
        ),
        seconds=duration(sum(done.seconds or 0 for done in spent.values())),
        cpu_seconds=duration(sum(done.cpu_seconds or 0 for done in spent.values())),
        is_all_timed=all(done.seconds is not None for done in spent.values()),
        lacks_settings=_lacks_settings(latest.design, study.records),
        steps_run=len(spent),
        machines=sorted({_machine(record) for record in study.records}),
        name=_name,
        row=verdict_row,
        by_seed=_by_seed,
        changes=design_changes,
        inert=wording.inert,
        format_number=wording.format_number,
        counted=counted,
    )


def _name(run: StudyRun) -> str:
    return f"Replication {run.number - 1}" if run.number > 1 else "First run"


def _rows(design: Design, records: list[Record]) -> Iterator[StepSummary]:
    for name in dict.fromkeys(name for steps in design.arms.values() for name in steps):
        tables = {arm: steps[name] for arm, steps in design.arms.items() if name in steps}
        ran = [(record.arm, record.steps[name]) for record in records if name in record.steps]
        settings = {
            arm: _as_run(table, [done for own, done in ran if own == arm])
            for arm, table in tables.items()
        }
        first = next(iter(settings.values()))
        common = [line for line in first if all(line in lines for lines in settings.values())]
        own = {arm: [s for s in lines if s not in common] for arm, lines in settings.items()}
        alike = len(own) == len(design.arms) and not any(own.values())
        kinds = " or ".join(dict.fromkeys(table["kind"] for table in tables.values()))
        common = [line for line in common if not line.startswith("defaults.")]
        yield StepSummary(name, kinds, common, {} if alike else own)


def _lacks_settings(design: Design, records: list[Record]) -> bool:
    is_of_format_1 = any(record.format == 1 for record in records)
    return is_of_format_1 and len(design.arms) > 1 and kinds_in(design) != {COMMAND.name}


def _as_run(table: dict[str, object], steps: list[StepRecord]) -> list[str]:
    """The registered settings, with each value that the step's rules gave for some seed."""
    resolved = {key: None for done in steps for key in done.settings}
    lines = list(_assignments({key: table[key] for key in table if key not in resolved}))
    for key in resolved:
        values = {json.dumps(done.settings.get(key), ensure_ascii=False): None for done in steps}
        if set(values) != {"null"}:
            shown = [*values][:MOST_VALUES]
            more = " and others" if len(values) > MOST_VALUES else ""
            lines.append(f"{key} = {' or '.join(shown)}{more}")
    return lines


def _assignments(table: dict[str, object], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{key}.")
        elif value not in (None, []) and prefix + key != "kind":
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"


def _by_seed(run: StudyRun, metric: str) -> list[list[str]]:
    """A heading, and a row for each seed, with a column for every arm that has the metric."""
    arms = run.registration.design.arms
    have = [arm for arm, steps in arms.items() if metric.partition(".")[0] in steps]
    rows = [["Seed", *(f"{arm}: {metric}" for arm in have)]]
    for seed in run.seeds:
        results = [result_of(run, arm, metric, [seed]) for arm in have]
        texts = [r.text if r.mean is None else wording.format_number(r.mean, 4) for r in results]
        rows.append([str(seed), *texts])
    return rows


def _commits(design: Design) -> list[tuple[FrozenCommit, list[str]]]:
    """Each revision, with the arms that run it."""
    commits = {commit.revision: commit for commit in design.commits.values()}
    return [
        (commit, [arm for arm, own in design.commits.items() if own == commit])
        for commit in commits.values()
    ]


def _warnings(records: list[Record]) -> list[str]:
    found = {
        (done.key, warning): f"arm {record.arm}, seed {record.seed}, {name}: {warning}"
        for record in records
        for name, done in record.steps.items()
        for warning in done.warnings
    }
    return list(found.values())


def _machine(record: Record) -> str:
    machine = record.hardware
    tools = ", ".join(f"{name} ({version})" for name, version in record.tools.items())
    return (
        f"Code {record.code[:12]} with {tools}, on {machine.get('cores')} cores of "
        f"{machine.get('cpu')} ({machine.get('system')})"
    )
