"""A study's records as one tidy table: a row for each cell, and a column for each variable."""

import csv
import io
import json
import re
from typing import Any, NamedTuple

from delegate.research.design.varied import varied
from delegate.research.evidence.records import StepRecord
from delegate.research.evidence.study import Study
from delegate.research.execution.cache import place_of
from delegate.research.pages.results import metrics_of
from delegate.runtime.output import plain
from delegate.runtime.store import Store

_STARTS_A_FORMULA = ("=", "+", "-", "@")
_LIKE_A_NUMBER_OR_A_DATE = re.compile(r"[\d.,]+([eE][+-]?\d+|%)?|\d+([-/:]\d+)+")


class TidyTable(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]

    def to_json(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([*map(_as_cell, row)] for row in [self.columns, *self.rows])
        return text.getvalue()


def tidy_table(study: Study, store: Store) -> TidyTable:
    """The finished cells of the latest registration: its first run, and then its replications."""
    registration = study.registrations[-1]
    design, runs, keys = (
        registration.design,
        study.runs_of(registration),
        varied(registration.design),
    )
    steps = list(metrics_of(runs[0]))
    found = [
        (step, name) for run in runs for step, names in metrics_of(run).items() for name in names
    ]
    metrics = list(dict.fromkeys(found))

    columns = ["arm", "seed", *keys]
    for step, name in metrics:
        columns.append(_unused(f"{step}.{name}", columns, "measured"))
    for step in steps:
        columns.append(_unused(f"{step}.artifacts", columns, "location"))
    columns += ["commit", "run"] if design.commits else ["run"]

    rows = []
    for run in runs:
        cells = [(arm, seed) for arm in design.arms for seed in run.seeds]
        for arm, seed in (cell for cell in cells if cell in run.cells):
            done, tables = run.cells[arm, seed].steps, design.arms[arm]
            row: list[Any] = [arm, seed, *(values.get(arm) for values in keys.values())]
            row += [done[step].value(name) if step in done else None for step, name in metrics]
            row += [
                _location(store, tables[s]["kind"], done[s]) if s in done else None for s in steps
            ]
            if design.commits:
                row.append(design.commits[arm].id if arm in design.commits else None)
            rows.append([*row, run.number])
    return TidyTable(columns, rows)


def _unused(name: str, columns: list[str], suffix: str) -> str:
    """A metric may be named like a setting, as `data.positions` is."""
    while name in columns:
        name = f"{name}.{suffix}"
    return name


def _location(store: Store, kind: str, done: StepRecord) -> str | None:
    """None if this machine's store lacks the step, as a fresh clone's does."""
    out = place_of(store, kind, done.key) / "out"
    return out.location if out.is_remote or out.local("").is_dir() else None


def _as_cell(value: object) -> str:
    """Text that a spreadsheet would compute or convert gets an apostrophe, which marks it."""
    if value is None:
        return ""
    if isinstance(value, float):
        return json.dumps(value).removesuffix(".0")
    if not isinstance(value, str):
        return plain(json.dumps(value, ensure_ascii=False))
    text = plain(value)
    is_risky = text.lstrip().startswith(_STARTS_A_FORMULA) or text.startswith(("\t", "\n"))
    return f"'{text}" if is_risky or _LIKE_A_NUMBER_OR_A_DATE.fullmatch(text.strip()) else text
