"""What had been tried and seen before a run, under any study's id."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from delegate.research.definition import Test

if TYPE_CHECKING:
    from delegate.research.evidence import Run

TELLTALE = 3
"""So many different values, each on its seed, do not come up again by chance."""


class Precedents:
    """Every run that is known. They are read only when a finding is asked for."""

    def __init__(self, read: Callable[[], Iterable["Run"]] = tuple) -> None:
        self._read = read

    @cached_property
    def registered(self) -> list["Run"]:
        return list(self._read())

    @cached_property
    def runs(self) -> list["Run"]:
        """Those with a result, in the order of their first."""
        return sorted((run for run in self.registered if run.is_attempt), key=lambda run: run.order)

    def place(self, run: "Run", prediction: str) -> int:
        """Which attempt at the prediction it is, or will be if it starts now."""
        place = 0
        for other in self._attempts.get((run.registration.design.theory, prediction), ()):
            if not run.is_attempt or other.order < run.order:
                place = max(place, other.registration.earlier.get(prediction, 0)) + 1
        return max(place, run.registration.earlier.get(prediction, 0)) + 1

    def unknown(self, run: "Run", prediction: str) -> int:
        """How many attempts were known at its registration, and are not known here."""
        attempts = self._attempts.get((run.registration.design.theory, prediction), ())
        known = sum(other.order[0] < run.registration.registered for other in attempts)
        return max(run.registration.earlier.get(prediction, 0) - known, 0)

    def seen_by(self, run: "Run", prediction: str) -> "Run | None":
        """An earlier run whose results could have guided how this one judges the prediction."""
        for test in run.registration.design.tests:
            for other in self._akin(run, test) if test.prediction == prediction else ():
                if (
                    _came_before(other, run)
                    and _showed(other, run, test)
                    and not self._asks_the_same(run, other, prediction)
                ):
                    return other
        return None

    def _akin(self, run: "Run", test: Test) -> list["Run"]:
        """The few runs that may have shown the test's results, so as not to compare all pairs."""
        registration = run.registration
        akin = list(self._by_study.get(registration.study, ()))
        if self.runs and self.runs[0].order[0] < registration.registered:
            akin += self._attempts.get((registration.design.theory, test.prediction), ())
            akin += self._by_sight.get(run.recipes.of((test.arm, test.step)), ())
            for (arm, seed), record in run.cells.items():
                if arm == test.arm:
                    akin += self._by_sight.get((seed, record.steps[test.step].value(test.name)), ())
        return akin

    @cached_property
    def _by_study(self) -> dict[str, list["Run"]]:
        runs = defaultdict(list)
        for run in self.runs:
            runs[run.registration.study].append(run)
        return runs

    @cached_property
    def _by_sight(self) -> dict[object, list["Run"]]:
        """The runs that have each recipe, and each figure on a seed."""
        runs = defaultdict[object, list["Run"]](list)
        for run in self.runs:
            for seen in (*run.seen_recipes, *run.seen_values):
                runs[seen].append(run)
        return runs

    @cached_property
    def _attempts(self) -> dict[tuple[str, str], list["Run"]]:
        attempts = defaultdict(list)
        for run in self.runs:
            for prediction in run.registration.design.predictions:
                attempts[run.registration.design.theory, prediction].append(run)
        return attempts

    def _asks_the_same(self, run: "Run", other: "Run", prediction: str) -> bool:
        """Whether it puts the same tests to the same seeds, and as strictly."""
        now, then = run.registration, other.registration
        if now.rule.critical < then.rule.critical:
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


def _came_before(other: "Run", run: "Run") -> bool:
    now, then = run.registration, other.registration
    is_amended = now.study == then.study and then.number < now.number
    return then.hash != now.hash and (is_amended or other.order[0] < now.registered)


def _shares_prediction(run: "Run", other: "Run", prediction: str) -> bool:
    now, then = run.registration.design, other.registration.design
    return now.theory == then.theory and prediction in then.predictions


def _showed(other: "Run", run: "Run", test: Test) -> bool:
    """By seed, since a step that is run again on one gives much what it gave before."""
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


def _gave_the_same(other: "Run", run: "Run", test: Test, seeds: Iterable[int]) -> bool:
    """Whatever was renamed or added, the figures show that it is the same measurement."""
    values = set()
    for seed in seeds:
        for arm in test.arms:
            if record := run.cells.get((arm, seed)):
                value = record.steps[test.step].value(test.name)
                if (seed, value) not in other.seen_values:
                    return False
                values.add(value)
    return len(values) >= TELLTALE
