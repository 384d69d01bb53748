"""A study as it stands: its registrations, and what each run of them has found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from delegate.research.design.registration import Registration
from delegate.research.evidence.estimators import Cells
from delegate.research.evidence.precedents import Precedents
from delegate.research.evidence.recipes import Recipes
from delegate.research.evidence.records import Record
from delegate.research.evidence.verdicts import Finding, findings_of, seeds_of


@dataclass(frozen=True)
class StudyRun:
    """One attempt at a registration: the first, or a replication."""

    registration: Registration
    number: int
    records: Sequence[Record]
    valid: bool = True
    precedents: Precedents = field(default_factory=Precedents, compare=False, repr=False)

    @cached_property
    def seeds(self) -> list[int]:
        return seeds_of(self.registration.study, self.registration.design.seeds, self.number)

    @cached_property
    def cells(self) -> Cells:
        return {(each.arm, each.seed): each for each in self.records if each.error is None}

    @property
    def missing(self) -> list[tuple[str, int]]:
        """Seed by seed, so that a change in the machine's load falls on all arms alike."""
        arms = self.registration.design.arms
        return [(arm, seed) for seed in self.seeds for arm in arms if (arm, seed) not in self.cells]

    @property
    def state(self) -> str:
        if not self.valid:
            return "invalid"
        if not self.records:
            return "not run"
        return "unfinished" if self.missing else "finished"

    @property
    def label(self) -> str:
        amended = [f"amendment {self.registration.number - 1}"] * (self.registration.number > 1)
        return ", ".join(amended + [f"replication {self.number - 1}"] * (self.number > 1))

    @cached_property
    def findings(self) -> list[Finding]:
        predictions = self.registration.design.predictions
        places = {key: self.precedents.place(self, key) for key in predictions}
        if not self.valid:
            return [
                each.voided() for each in findings_of(self.registration, {}, self.seeds, places)
            ]
        marked = {key for key in predictions if self._has_hindsight(key)}
        return [
            each.in_hindsight() if each.test.prediction in marked else each
            for each in findings_of(self.registration, self.cells, self.seeds, places)
        ]

    def _has_hindsight(self, prediction: str) -> bool:
        was_known = self.number == 1 and prediction in self.registration.hindsight
        return was_known or self.precedents.seen_by(self, prediction) is not None

    @cached_property
    def results(self) -> list[Record]:
        """The records that show something of a test. A cell that failed before that does not."""
        tested = {test.step for test in self.registration.design.tests}
        return [r for r in self.records if r.error is None or not tested.isdisjoint(r.steps)]

    @property
    def is_attempt(self) -> bool:
        """From its first result, since a run that looks bad could be left unfinished."""
        return bool(self.results)

    @cached_property
    def order(self) -> tuple[str, str]:
        """When its first result came, and something to break ties."""
        return self.results[0].finished, self.results[-1].hash

    @cached_property
    def terms(self) -> dict[str, object]:
        """How each prediction is judged."""
        design = self.registration.design
        return {
            key: (
                {(test.claim, test.exact) for test in design.tests if test.prediction == key},
                set(design.seeds),
                design.unit,
            )
            for key in design.predictions
        }

    @cached_property
    def names(self) -> dict[str, tuple[object, ...]]:
        """What each prediction is known by. Two that share a name are one, whatever their ids.

        Two theories may mean different things by "It is faster", unless they measure the same.
        """
        design, names = self.registration.design, dict[str, tuple[object, ...]]()
        for key, wording in design.predictions.items():
            words = " ".join(wording.casefold().split()).rstrip(".")
            measures = (
                ("measure", words, test.name, *(self.recipes.of((a, test.step)) for a in test.arms))
                for test in design.tests
                if test.prediction == key
            )
            names[key] = ("id", design.theory, key), ("words", design.theory, words), *measures
        return names

    @cached_property
    def recipes(self) -> Recipes:
        return Recipes(self.registration.design)

    @cached_property
    def seen_seeds(self) -> frozenset[int]:
        return frozenset(record.seed for record in self.results)

    @cached_property
    def seen_recipes(self) -> frozenset[str]:
        arms = self.registration.design.arms
        places = {(record.arm, name) for record in self.results for name in record.steps}
        return frozenset(self.recipes.of(p) for p in places if p[1] in arms.get(p[0], ()))

    @cached_property
    def seen_values(self) -> frozenset[tuple[int, float]]:
        """Every figure in its records, with its seed."""
        return frozenset(
            (record.seed, value)
            for record in self.results
            for done in record.steps.values()
            for value in done.metrics.values()
        )


@dataclass(frozen=True)
class Study:
    id: str
    registrations: list[Registration]
    """Oldest first."""
    records: list[Record]
    problems: list[str] = field(default_factory=list)
    """Any makes every verdict `invalid`."""
    others: Callable[[], Sequence[StudyRun]] = field(default=tuple, compare=False, repr=False)
    """Reads the runs that are not in its folder, which its findings take into account."""

    @cached_property
    def precedents(self) -> Precedents:
        return Precedents(lambda: [*self.runs, *self.others()])

    def run(self, registration: Registration, number: int) -> StudyRun:
        records = self._records_of(registration, number)
        return StudyRun(registration, number, records, not self.problems, self.precedents)

    def runs_of(self, registration: Registration) -> list[StudyRun]:
        return [self.run(registration, number) for number in self._numbers_of(registration)]

    @property
    def runs(self) -> list[StudyRun]:
        return [run for registration in self.registrations for run in self.runs_of(registration)]

    def _numbers_of(self, registration: Registration) -> list[int]:
        return sorted({1, *(r.run for r in self.records if r.registration == registration.hash)})

    def _records_of(self, registration: Registration, number: int) -> list[Record]:
        return [r for r in self.records if r.run == number and r.registration == registration.hash]
