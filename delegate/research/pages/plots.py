"""Which plots a run gets: its metrics against each varied key, and its arms' training curves."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from delegate.research.design.grid import SEPARATOR
from delegate.research.design.registration import Design
from delegate.research.design.varied import is_number, values_of_key, varied
from delegate.research.evidence.runs import RecordedRun
from delegate.research.pages.charts import Along, Chart, Trace, draw_charts
from delegate.research.pages.results import ArmResult, Results, headline_metrics
from delegate.research.statistics.intervals import mean

MOST_CHARTS = 8


class Plot(NamedTuple):
    name: str
    """For its file."""
    caption: str
    svg: bytes


class _Position(NamedTuple):
    """Of an arm, in the charts against one key."""

    value: Any
    trace: str


def plots_of(run: RecordedRun, results: Results) -> Iterator[Plot]:
    design = run.registration.design
    metrics = headline_metrics(run, results)
    for number, (key, positions) in enumerate(_keys(design).items(), 1):
        along, places = _axis_of(key, [each.value for each in positions.values()])
        at = {
            arm: (place, each.trace)
            for (arm, each), place in zip(positions.items(), places, strict=True)
        }
        charts = [_chart(design, metric, results[metric], at) for metric in metrics]
        if drawn := [chart for chart in charts if chart.traces][:MOST_CHARTS]:
            caption = f"Metrics against {key}. Large dots are means, and small ones are seeds."
            yield Plot(f"metrics-{number}", caption, draw_charts(drawn, along))
    for step in dict.fromkeys(step for steps in design.arms.values() for step in steps):
        if curves := _curves(run, step):
            kinds = {steps[step]["kind"] for steps in design.arms.values() if step in steps}
            along = Along("epoch" if kinds == {"train"} else "entry of its history", {})
            caption = f"The curves of {step}, as means over the seeds."
            yield Plot(f"curves-{step}", caption, draw_charts(curves, along))


def _keys(design: Design) -> dict[str, dict[str, _Position]]:
    """For each key to plot against, where the arms lie. Without any, the arms stand in a row."""
    if len(design.arms) == 1:
        return {}
    found = {}
    named_arms = len(next(iter(design.arms)).split(SEPARATOR)) - len(design.grid)
    for index, (key, listed) in enumerate(design.grid.items()):
        if len(listed) > 1:
            values = values_of_key(design.arms, key).items()
            found[key] = {a: _Position(v, _without(a, named_arms + index)) for a, v in values}
    if found:
        return found
    numeric = {k: v for k, v in varied(design).items() if all(map(is_number, v.values()))}
    trends = {test.trend for test in design.tests}
    for key, by_arm in numeric.items():
        if len({*by_arm.values()}) == len(design.arms) and (
            key in trends or len(varied(design)) == 1
        ):
            found[key] = {arm: _Position(value, "") for arm, value in by_arm.items()}
    if found and not design.commits:
        return found
    return {"arm": {arm: _Position(arm, "") for arm in design.arms}}


def _without(arm: str, part: int) -> str:
    return SEPARATOR.join(each for index, each in enumerate(arm.split(SEPARATOR)) if index != part)


def _axis_of(key: str, values: Sequence[Any]) -> tuple[Along, list[float]]:
    """The axis, and each value's place on it."""
    if all(is_number(value) and abs(value) < 1e300 for value in values):
        labels = {float(value): f"{value:,.10g}" for value in sorted(values)}
        return Along(key, labels, _grows_by_factors(list(labels))), [*map(float, values)]
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    places = {text: float(place) for place, text in enumerate(dict.fromkeys(texts))}
    labels = {place: text for text, place in places.items()}
    return Along(key, labels, is_numeric=False), [places[text] for text in texts]


def _grows_by_factors(values: Sequence[float]) -> bool:
    """Whether the sorted values lie more evenly on a log axis."""

    def unevenness(places: Sequence[float]) -> float:
        return max(b - a for a, b in pairwise(places)) / (places[-1] - places[0])

    if len(values) < 3 or values[0] <= 0 or values[-1] < 4 * values[0]:
        return False
    return unevenness([*map(math.log, values)]) < unevenness(values)


def _chart(
    design: Design,
    metric: str,
    by_arm: Mapping[str, ArmResult],
    at: Mapping[str, tuple[float, str]],
) -> Chart:
    traces: dict[str, Trace] = {}
    for arm, result in by_arm.items():
        if arm in at and result.mean is not None:
            place, name = at[arm]
            before = traces.get(name, Trace([]))
            seeds = [*before.seeds, *((place, value) for value in result.values)]
            traces[name] = Trace(sorted([*before.means, (place, result.mean)]), seeds)
    return Chart(metric, traces, any(test.log and test.metric == metric for test in design.tests))


def _curves(run: RecordedRun, step: str) -> list[Chart]:
    """A chart for each of the step's curves, with a trace for each arm."""
    points = defaultdict[str, defaultdict[str, list[dict[int, float]]]](lambda: defaultdict(list))
    for arm in run.registration.design.arms:
        for seed in run.seeds:
            done = run.cells[arm, seed].steps.get(step) if (arm, seed) in run.cells else None
            if done and done.curves:
                for name, values in done.curves.series.items():
                    pairs = zip(done.curves.at, values, strict=False)
                    points[name][arm].append({n: value for n, value in pairs if value is not None})
    # Each curve stands beside its twin on held-out data.
    order = list(dict.fromkeys(name.removeprefix("val_") for name in points))
    charts = []
    for name in sorted(points, key=lambda name: order.index(name.removeprefix("val_"))):
        traces = {
            arm: Trace(means) for arm, seeds in points[name].items() if (means := _means(seeds))
        }
        if traces:
            charts.append(Chart(f"{step}.{name}", traces))
    return charts[:MOST_CHARTS]


def _means(seeds: Sequence[Mapping[int, float]]) -> list[tuple[float, float]]:
    """As far as every seed got, since a mean over those that are left would jump."""
    if not all(seeds):
        return []
    first, last = max(map(min, seeds)), min(map(max, seeds))
    entries = sorted({entry for points in seeds for entry in points if first <= entry <= last})
    return [(entry, mean([_at(points, entry) for points in seeds])) for entry in entries]


def _at(points: Mapping[int, float], entry: int) -> float:
    """Histories of different lengths keep different entries, so this may lie between two."""
    before, after = max(n for n in points if n <= entry), min(n for n in points if n >= entry)
    share = (entry - before) / (after - before) if after > before else 0
    return (1 - share) * points[before] + share * points[after]
