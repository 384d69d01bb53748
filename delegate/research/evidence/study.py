"""A study as it stands: its registrations, and what each run of them has found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from delegate.research.design.registration import Registration
from delegate.research.evidence.precedents import Precedents
from delegate.research.evidence.records import Record
from delegate.research.evidence.runs import RecordedRun
from delegate.research.evidence.verdicts import Finding, findings_of


@dataclass(frozen=True)
class StudyRun(RecordedRun):
    """A run with its findings, which depend on the runs before it."""

    precedents: Precedents = field(default_factory=Precedents, compare=False, repr=False)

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


@dataclass(frozen=True)
class Study:
    id: str
    registrations: list[Registration]
    """Oldest first."""
    records: list[Record]
    problems: list[str] = field(default_factory=list)
    """If there is any, every verdict is `invalid`."""
    others: Callable[[], Sequence[RecordedRun]] = field(default=tuple, compare=False, repr=False)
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
