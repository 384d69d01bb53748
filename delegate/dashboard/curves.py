"""Which numbers of a study, and of a step at work, are worth a chart."""

from delegate.dashboard.charts import TextChart
from delegate.research.evidence.curves import CurveValues, finite, series_in
from delegate.research.evidence.study import StudyRun
from delegate.research.pages.results import metrics_of

MAX_CHARTS = 24

_HELD_OUT = "val_"


def of_cells(run: StudyRun) -> list[TextChart]:
    """Each tested metric, or every one if there are no tests, by arm and seed."""
    design = run.registration.design

    def value(arm: str, seed: int, step: str, name: str) -> float | None:
        record = run.cells.get((arm, seed))
        return finite(record.steps[step].value(name)) if record and step in record.steps else None

    tested = [(test.step, test.name) for test in design.tests]
    every = [(step, name) for step, names in metrics_of(run).items() for name in names]
    return [
        TextChart(
            f"{step}.{name} by seed",
            {
                arm: [value(arm, seed, step, name) for seed in run.seeds]
                for arm, steps in design.arms.items()
                if step in steps
            },
        )
        for step, name in dict.fromkeys(tested or every[:MAX_CHARTS])
    ]


def of_history(content: bytes) -> list[TextChart]:
    """From a list of objects, or an object of lists. `val_loss` shares the chart of `loss`."""
    grouped: dict[str, CurveValues] = {}
    for name, series in series_in(content).items():
        grouped.setdefault(name.removeprefix(_HELD_OUT), {})[name] = series
    return [TextChart(title, series) for title, series in grouped.items()][:MAX_CHARTS]
