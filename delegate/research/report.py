"""`report.md` and its figures, made from a study's registrations and records alone."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from delegate.research import wording
from delegate.research.evidence import Run, Study
from delegate.research.layout import FIGURES, REPORT, folder_of
from delegate.research.records import Record
from delegate.research.registration import Design, Registration, differences
from delegate.research.verdicts import Finding
from delegate.runtime.files import write_atomically
from delegate.runtime.output import counted, duration
from delegate.runtime.templates import render


class Row(NamedTuple):
    """A step, as all arms have it."""

    name: str
    kind: str
    common: list[str]
    by_arm: dict[str, list[str]]
    """Empty if every arm runs it alike."""


def write_report(root: Path, study: Study) -> Path:
    folder, latest = root / folder_of(study.id), study.registrations[-1]
    finished = [run for run in study.runs_of(latest) if run.state == "finished"]
    figures = {}
    for index, test in enumerate(latest.design.tests if finished else ()):
        from delegate.research.figures import draw

        path = f"{FIGURES}/registration-{latest.number}-test-{index + 1}.svg"
        figures[path] = test.claim
        write_atomically(folder / path, draw({_name(r): r.findings[index] for r in finished}))
    write_atomically(folder / REPORT, _render(study, figures))
    return folder / REPORT


def verdict_row(finding: Finding) -> str:
    """The audit looks for this in the report, so it must stay as it is."""
    test, verdict = finding.test, f"**{finding.verdict}**" if finding.verdict else "no verdict"
    cells = [test.prediction, wording.inert(test.claim), str(finding.estimate or ""), verdict]
    return f"| {' | '.join(cells)} |"


def failures(records: list[Record]) -> list[str]:
    return [f"arm {r.arm}, seed {r.seed}: {r.error}" for r in records if r.error is not None]


def warnings_of(run: Run) -> list[str]:
    return [*_hindsight([run]), *_unvarying([run]), *_warnings(list(run.records))]


def _render(study: Study, figures: dict[str, str]) -> str:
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
        steps=list(_rows(latest.design)),
        amendments=list(zip(study.registrations, study.registrations[1:], strict=False)),
        failures=failures(study.records),
        warnings=[*_hindsight(runs), *_unvarying(runs), *_warnings(study.records)],
        seconds=duration(sum(done.seconds for done in spent.values())),
        cpu_seconds=duration(sum(done.cpu_seconds for done in spent.values())),
        steps_run=len(spent),
        machines=sorted({_machine(record) for record in study.records}),
        name=_name,
        row=verdict_row,
        table=_table,
        changes=_changes,
        inert=wording.inert,
        figure=wording.figure,
        counted=counted,
    )


def _name(run: Run) -> str:
    return f"Replication {run.number - 1}" if run.number > 1 else "First run"


def _changes(before: Registration, after: Registration) -> list[str]:
    return list(differences(before.design.model_dump(), after.design.model_dump()))


def _rows(design: Design) -> Iterator[Row]:
    for name in dict.fromkeys(name for steps in design.arms.values() for name in steps):
        tables = {arm: steps[name] for arm, steps in design.arms.items() if name in steps}
        settings = {arm: list(_assignments(table)) for arm, table in tables.items()}
        first = next(iter(settings.values()))
        common = [line for line in first if all(line in lines for lines in settings.values())]
        own = {arm: [s for s in lines if s not in common] for arm, lines in settings.items()}
        alike = len(own) == len(design.arms) and not any(own.values())
        kinds = " or ".join(dict.fromkeys(table["kind"] for table in tables.values()))
        yield Row(name, kinds, common, {} if alike else own)


def _assignments(table: dict[str, object], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{key}.")
        elif value not in (None, []) and prefix + key != "kind":
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"


def _table(run: Run) -> list[list[str]]:
    """Each tested metric, by seed and arm, under a heading."""
    tests = run.registration.design.tests
    columns = list(
        {(arm, test.metric): (arm, test) for test in tests for arm in test.arms}.values()
    )
    rows = [["Seed", *(wording.inert(f"{arm}: {test.metric}") for arm, test in columns)]]
    for seed in run.seeds:
        cells = [(run.cells.get((arm, seed)), test) for arm, test in columns]
        values = (cell.steps[test.step].value(test.name) if cell else None for cell, test in cells)
        rows.append([str(seed), *("" if v is None else wording.figure(v, 4) for v in values)])
    return rows


def _hindsight(runs: list[Run]) -> Iterator[str]:
    for run in runs:
        for prediction in dict.fromkeys(f.test.prediction for f in run.findings if f.hindsight):
            yield (
                f"{_name(run)}: how {prediction} is judged was amended after results on these "
                "seeds were recorded, so this run cannot support it. --replicate draws new seeds."
            )


def _unvarying(runs: list[Run]) -> Iterator[str]:
    for finding in (each for run in runs for each in run.findings):
        values = finding.values
        if len(values) > 1 and math.isclose(min(values), max(values), rel_tol=1e-12):
            yield (
                f"{finding.test.subject} is the same for every seed, so its interval has no "
                "width. Check that the steps use their seed."
            )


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
