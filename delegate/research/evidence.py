"""A study as it stands: its registrations, and what each run of them has found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from delegate.research.definition import Test
from delegate.research.records import Record
from delegate.research.registration import Registration
from delegate.research.verdicts import Cells, Finding, findings_of, seeds_of


@dataclass(frozen=True)
class Run:
    """One attempt at a registration: the first, or a replication."""

    registration: Registration
    number: int
    records: Sequence[Record]
    valid: bool = True
    earlier: Sequence["Run"] = ()
    """The study's runs under registrations that came before this one."""

    @property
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
        if not self.valid:
            return [each.voided() for each in findings_of(self.registration, {}, self.seeds)]
        return [
            each.in_hindsight() if self._has_hindsight(each.test) else each
            for each in findings_of(self.registration, self.cells, self.seeds)
        ]

    def _has_hindsight(self, test: Test) -> bool:
        """By seed, since a step that is run again on one gives much what it gave before."""
        return any(
            record.seed in self.seeds and (record.error is None or test.step in record.steps)
            for run in self.earlier
            if not self.registration.asks_no_less_than(run.registration, test.prediction)
            for record in run.records
        )


@dataclass(frozen=True)
class Study:
    id: str
    registrations: list[Registration]
    """Oldest first."""
    records: list[Record]
    problems: list[str] = field(default_factory=list)
    """Any makes every verdict `invalid`."""

    def run(self, registration: Registration, number: int) -> Run:
        earlier = [
            Run(each, run, self._records_of(each, run))
            for each in self.registrations
            if each.number < registration.number
            for run in self._numbers_of(each)
        ]
        records = self._records_of(registration, number)
        return Run(registration, number, records, not self.problems, earlier)

    def runs_of(self, registration: Registration) -> list[Run]:
        return [self.run(registration, number) for number in self._numbers_of(registration)]

    @property
    def runs(self) -> list[Run]:
        return [run for registration in self.registrations for run in self.runs_of(registration)]

    def _numbers_of(self, registration: Registration) -> list[int]:
        return sorted({1, *(r.run for r in self.records if r.registration == registration.hash)})

    def _records_of(self, registration: Registration, number: int) -> list[Record]:
        return [r for r in self.records if r.run == number and r.registration == registration.hash]
