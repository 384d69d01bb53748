"""Which numbers of a study, and of a step at work, are worth a chart."""

import json
import sys
from itertools import pairwise
from typing import Any

from delegate.dashboard.charts import Chart
from delegate.research.evidence.study import StudyRun

MAX_CHARTS = 24

_HELD_OUT = "val_"


def of_cells(run: StudyRun) -> list[Chart]:
    """Each metric that a test is about, by arm, from the first seed to the last."""
    design = run.registration.design

    def value(arm: str, seed: int, step: str, name: str) -> float | None:
        record = run.cells.get((arm, seed))
        return _number(record.steps[step].value(name)) if record and step in record.steps else None

    return [
        Chart(
            f"{test.metric} by seed",
            {
                arm: [value(arm, seed, test.step, test.name) for seed in run.seeds]
                for arm, steps in design.arms.items()
                if test.step in steps
            },
        )
        for test in {test.metric: test for test in design.tests}.values()
    ]


def of_history(content: bytes) -> list[Chart]:
    """From a list of objects, or an object of lists. `val_loss` shares the chart of `loss`."""
    try:
        columns = _columns(json.loads(content))
    except (ValueError, RecursionError):
        return []  # Half written, or not ours to understand.
    grouped: dict[str, dict[str, list[float | None]]] = {}
    for name, column in columns.items():
        series = [_number(value) for value in column]
        if any(value is not None for value in series) and not _only_counts(column):
            grouped.setdefault(name.removeprefix(_HELD_OUT), {})[name] = series
    return [Chart(title, series) for title, series in grouped.items()][:MAX_CHARTS]


def _columns(history: Any) -> dict[str, list[Any]]:
    if isinstance(history, dict):
        return {name: column for name, column in history.items() if isinstance(column, list)}
    rows = [row for row in history if isinstance(row, dict)] if isinstance(history, list) else []
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _only_counts(column: list[Any]) -> bool:
    """Whether a column is a counter, such as the epoch, and so not worth a curve."""
    return all(type(each) is int for each in column) and all(a <= b for a, b in pairwise(column))


def _number(value: Any) -> float | None:
    is_finite = type(value) in (int, float) and abs(value) <= sys.float_info.max
    return float(value) if is_finite else None
