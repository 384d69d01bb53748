"""What had been tried and seen before a run, under any study's id."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from delegate.research.design.tests import Test
from delegate.research.evidence.runs import RecordedRun

CONCLUSIVE_MATCHES = 3
"""If two runs agree on this many different values, seed for seed, they measured the same thing."""


class _Series(NamedTuple):
    """The attempts at one prediction, in order."""

    runs: list[RecordedRun]
    orders: list[tuple[str, ...]]
    places: list[int]
    """0, and then each run's attempt number. A gap stands for attempts that this clone lacks."""


class Precedents:
    """Every run that is known. They are read only when a finding is asked for."""

    def __init__(self, read: Callable[[], Iterable[RecordedRun]] = tuple) -> None:
        self._read = read
        self._series: dict[tuple[object, ...], _Series] = {}

    @cached_property
    def registered(self) -> list[RecordedRun]:
        return list(self._read())

    @cached_property
    def runs(self) -> list[RecordedRun]:
        """The runs that have a result, ordered by the time of their first one."""
        return sorted((run for run in self.registered if run.is_attempt), key=lambda run: run.order)

    def place(self, run: RecordedRun, prediction: str) -> int:
        """Which attempt at the prediction it is, or will be if it starts now."""
        series = self._series_of(run, prediction)
        place = series.places[bisect_left(series.orders, run.order) if run.is_attempt else -1]
        return max(place, run.registration.earlier.get(prediction, 0)) + 1

    def unknown(self, run: RecordedRun, prediction: str) -> int:
        """How many attempts were known at its registration, and are not known here."""
        known = bisect_left(self._series_of(run, prediction).orders, (run.registration.registered,))
        return max(run.registration.earlier.get(prediction, 0) - known, 0)

    def seen_by(self, run: RecordedRun, prediction: str) -> RecordedRun | None:
        """An earlier run whose results could have guided how this one judges the prediction."""
        for test in run.registration.design.tests:
            if test.prediction != prediction:
                continue
            for other in self._candidates(run, test):
                if (
                    _came_before(other, run)
                    and _showed(other, run, test)
                    and not self._asks_the_same(run, other, prediction)
                ):
                    return other
        return None

    def _candidates(self, run: RecordedRun, test: Test) -> list[RecordedRun]:
        """The few runs that may have shown the test's results, so as not to compare all pairs."""
        registration = run.registration
        found = list(self._by_study.get(registration.study, ()))
        if self.runs and self.runs[0].order[0] < registration.registered:
            found += self._series_of(run, test.prediction).runs
            found += self._by_result.get(run.recipes.of((test.arm, test.step)), ())
            for (arm, seed), record in run.cells.items():
                if arm == test.arm:
                    found += self._by_result.get(
                        (seed, record.steps[test.step].value(test.name)), ()
                    )
        return found

    @cached_property
    def _by_study(self) -> dict[str, list[RecordedRun]]:
        runs = defaultdict(list)
        for run in self.runs:
            runs[run.registration.study].append(run)
        return runs

    @cached_property
    def _by_result(self) -> dict[object, list[RecordedRun]]:
        """The runs that have each recipe, and each figure on a seed."""
        runs = defaultdict[object, list[RecordedRun]](list)
        for run in self.runs:
            for seen in (*run.seen_recipes, *run.seen_values):
                runs[seen].append(run)
        return runs

    def _series_of(self, run: RecordedRun, prediction: str) -> _Series:
        names = run.names[prediction]
        if names not in self._series:
            ids = {n: key for name in names for n, key in self._attempts.get(name, {}).items()}
            runs, places = [self.runs[index] for index in sorted(ids)], [0]
            for index in sorted(ids):
                earlier = self.runs[index].registration.earlier.get(ids[index], 0)
                places.append(max(places[-1], earlier) + 1)
            self._series[names] = _Series(runs, [each.order for each in runs], places)
        return self._series[names]

    @cached_property
    def _attempts(self) -> dict[object, dict[int, str]]:
        """For each name of a prediction, the runs that tested it by their index, with its id."""
        attempts = defaultdict[object, dict[int, str]](dict)
        for index, run in enumerate(self.runs):
            for prediction, names in run.names.items():
                for name in names:
                    attempts[name][index] = prediction
        return attempts

    def _asks_the_same(self, run: RecordedRun, other: RecordedRun, prediction: str) -> bool:
        """Whether `run` repeats the tests of `other` on the same seeds, at least as strictly."""
        now, then = run.registration, other.registration
        if now.rule is None or then.rule is None or now.rule.critical < then.rule.critical:
            return False
        terms = run.terms[prediction]
        if now.study == then.study or _shares_prediction(run, other, prediction):
            is_reworded = (
                then.design.predictions.get(prediction) != now.design.predictions[prediction]
            )
            return other.terms.get(prediction) == terms and not is_reworded
        # Under a new prediction, a late and lucky attempt would pass for a first one.
        return any(
            asked == terms and self.place(other, key) == 1 for key, asked in other.terms.items()
        )


def _came_before(other: RecordedRun, run: RecordedRun) -> bool:
    now, then = run.registration, other.registration
    is_amended = now.study == then.study and then.number < now.number
    return then.hash != now.hash and (is_amended or other.order[0] < now.registered)


def _shares_prediction(run: RecordedRun, other: RecordedRun, prediction: str) -> bool:
    now, then = run.registration.design, other.registration.design
    return now.theory == then.theory and prediction in then.predictions


def _showed(other: RecordedRun, run: RecordedRun, test: Test) -> bool:
    """Whether `other` showed what `test` measures, on a seed that `run` uses too.

    A shared seed is enough, because a step gives nearly the same result on it each time.
    """
    if not (seeds := other.seen_seeds.intersection(run.seeds)):
        return False
    if other.registration.study == run.registration.study:
        return any(
            record.seed in seeds and (record.error is None or test.step in record.steps)
            for record in other.records
        )
    if _shares_prediction(run, other, test.prediction) and any(
        (each.prediction, each.subject) == (test.prediction, test.subject)
        for each in other.registration.design.tests
    ):
        return True
    if all(run.recipes.of((arm, test.step)) in other.seen_recipes for arm in test.arms):
        return True
    return _gave_the_same(other, run, test, seeds)


def _gave_the_same(other: RecordedRun, run: RecordedRun, test: Test, seeds: Iterable[int]) -> bool:
    """Whether the two runs got identical values, which no renaming of steps can hide."""
    values = set()
    for seed in seeds:
        for arm in test.arms:
            if record := run.cells.get((arm, seed)):
                value = record.steps[test.step].value(test.name)
                if (seed, value) not in other.seen_values:
                    return False
                values.add(value)
    return len(values) >= CONCLUSIVE_MATCHES
