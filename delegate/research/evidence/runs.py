"""One run of a registration, as its records show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from delegate.research.design.registration import Registration
from delegate.research.evidence.estimators import Cells
from delegate.research.evidence.recipes import Recipes
from delegate.research.evidence.records import Record
from delegate.research.evidence.verdicts import seeds_of


@dataclass(frozen=True)
class RecordedRun:
    """The first run of a registration, or a replication. It knows nothing of other runs."""

    registration: Registration
    number: int
    records: Sequence[Record]
    valid: bool = True

    @cached_property
    def seeds(self) -> list[int]:
        return seeds_of(self.registration.study, self.registration.design.seeds, self.number)

    @cached_property
    def cells(self) -> Cells:
        return {(each.arm, each.seed): each for each in self.records if each.error is None}

    @property
    def missing(self) -> list[tuple[str, int]]:
        """The cells left to run, seed by seed, so that a change in load affects all arms alike."""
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
        """`amendment 1, replication 2`. Empty for a study's very first run."""
        parts = []
        if self.registration.number > 1:
            parts.append(f"amendment {self.registration.number - 1}")
        if self.number > 1:
            parts.append(f"replication {self.number - 1}")
        return ", ".join(parts)

    @cached_property
    def results(self) -> list[Record]:
        """The records of cells that finished, or that failed after a tested step had run."""
        design = self.registration.design
        if design.is_exploratory:
            return [record for record in self.records if record.steps]
        tested = {test.step for test in design.tests}
        return [r for r in self.records if r.error is None or not tested.isdisjoint(r.steps)]

    @property
    def is_exploratory(self) -> bool:
        """Such a run is no evidence, but what it showed has been seen."""
        return self.registration.design.is_exploratory

    @property
    def is_attempt(self) -> bool:
        """A run counts from its first result, or one that looks bad could be dropped for free."""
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
        """The keys under which each prediction's attempts are counted.

        Predictions that share any key share their attempts. Within a theory the id or the wording
        is enough. Across theories, where "It is faster" may mean anything, the steps must match.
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
