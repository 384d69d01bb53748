"""What every arm gave for every metric, whether or not a test is about it."""

from typing import NamedTuple

from delegate.research.design.tests import probe
from delegate.research.evidence import matches, ratings
from delegate.research.evidence.estimators import Sample
from delegate.research.evidence.runs import RecordedRun
from delegate.research.evidence.verdicts import critical_at
from delegate.research.statistics.intervals import deviation, mean
from delegate.research.statistics.levels import level_of
from delegate.research.steps import TIMES
from delegate.research.wording import format_number

_OF_GAMES = (matches.MATCH, ratings.RATE)


class ArmResult(NamedTuple):
    """One metric of one arm."""

    text: str
    mean: float | None = None
    """None where there is no figure to give, as after a sweep."""
    values: tuple[float, ...] = ()
    """By seed."""


Results = dict[str, dict[str, ArmResult]]
"""By `STEP.NAME`, and then by arm."""


def metrics_of(run: RecordedRun) -> dict[str, list[str]]:
    """For each step, the names of all the metrics in its records, with its times last."""
    arms = run.registration.design.arms
    found = {step: dict[str, None]() for steps in arms.values() for step in steps}
    for record in run.cells.values():
        for step, done in record.steps.items():
            found.setdefault(step, {}).update(dict.fromkeys(done.metrics))
    return {step: list(names | dict.fromkeys(TIMES)) for step, names in found.items()}


def results_of(run: RecordedRun) -> Results:
    design, results = run.registration.design, Results()
    for step, names in metrics_of(run).items():
        arms = [arm for arm, steps in design.arms.items() if step in steps]
        if all(design.arms[arm][step]["kind"] in _OF_GAMES for arm in arms):
            names = [name for name in names if name not in ("elo_low", "elo_high")]
        for metric in (f"{step}.{name}" for name in names):
            results[metric] = {arm: result_of(run, arm, metric, run.seeds) for arm in arms}
    return results


def result_of(run: RecordedRun, arm: str, metric: str, seeds: list[int]) -> ArmResult:
    """Over those of `seeds` that have the metric."""
    design, test = run.registration.design, probe(metric, arm)
    steps = {s: run.cells[arm, s].steps.get(test.step) for s in seeds if (arm, s) in run.cells}
    have = [seed for seed, done in steps.items() if done and done.value(test.name) is not None]
    if not have:
        return ArmResult("")
    unit = "games" if len(have) == 1 else "seeds"
    sample = Sample(design.model_copy(update={"unit": unit}), test, run.cells, have)
    if test.name == "elo" and design.arms[arm][test.step]["kind"] in _OF_GAMES:
        result = _of_games(sample)
    else:
        result = _of_numbers(tuple(sample.values))
    if len(have) < len(seeds):
        return result._replace(text=f"{result.text} ({len(have)} of {len(seeds)} seeds)")
    return result


def headline_metrics(run: RecordedRun, results: Results) -> list[str]:
    """The tested metrics, and then those in which arms differ, if they compare."""
    registration = run.registration
    tested = [test.metric for test in registration.design.tests if test.metric in results]
    others = [metric for metric in _differing(results) if metric not in registration.incomparable]
    # A figure on held-out data says more than its twin on the training data.
    others = [metric for metric in others if metric.replace(".", ".val_", 1) not in others]
    return list(dict.fromkeys([*tested, *(others or _differing(results))]))


def _differing(results: Results) -> list[str]:
    """The metrics in which arms differ, the last step's first. If only times do, all the others."""
    found = [m for m, by_arm in results.items() if len({r.text for r in by_arm.values()}) > 1]
    own = [metric for metric in results if metric.partition(".")[2] not in TIMES]
    own = [metric for metric in own if metric in found] or [*own, *found]
    steps = list(dict.fromkeys(metric.partition(".")[0] for metric in results))
    return sorted(own, key=lambda metric: -steps.index(metric.partition(".")[0]))


def table_of(results: Results, metrics: list[str]) -> list[list[str]]:
    """A heading, and a row for each arm that has any of `metrics`."""
    arms = dict.fromkeys(arm for metric in metrics for arm in results[metric])
    rows = [[arm, *(results[m].get(arm, ArmResult("")).text for m in metrics)] for arm in arms]
    return [["Arm", *metrics], *rows]


def _of_numbers(values: tuple[float, ...]) -> ArmResult:
    text = format_number(mean(values), 4)
    if min(values) < max(values):
        text += f" ± {format_number(deviation(values), 2)}"
    return ArmResult(text, mean(values), values)


def _of_games(sample: Sample) -> ArmResult:
    """Elo cannot simply be averaged, so it gets the estimate and the interval that a test would."""
    if sample.doubt:
        return ArmResult("not sound")
    values = sample.values
    if sample.is_match:
        scores = [tally.share for tally in sample.tallies[0]]
        if {*scores} in ({0}, {1}):
            return ArmResult("won every game" if scores[0] else "lost every game")
        values = [value for value, score in zip(values, scores, strict=True) if 0 < score < 1]
    estimate = sample.measured(critical_at(level_of(1, 1), len(sample.seeds))).estimate
    assert estimate
    return ArmResult(str(estimate), estimate.value, tuple(values))
