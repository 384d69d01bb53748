"""Where a prediction and a theory stand, given every attempt to test them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from delegate.research.design.theory import Theory
from delegate.research.evidence.verdicts import Finding
from delegate.research.program.attempts import Attempt

TheoryStatus = Literal[
    "untested", "supported", "refuted", "contested", "inconclusive", "partly supported"
]

FATES_IN_WORDS = {"amended": "since amended", "abandoned": "abandoned or not yet landed"}
"""Git cannot tell a run that was given up from one that is still on its way."""


@dataclass(frozen=True)
class Evidence:
    """What one attempt says of one prediction."""

    attempt: Attempt
    findings: Sequence[Finding]
    reworded: bool
    """Whether it tested another wording than the theory has now."""

    @property
    def verdict(self) -> str | None:
        return _weakest(finding.verdict for finding in self.findings)

    @property
    def was_refuted(self) -> bool:
        """Whether it refuted the prediction before it was made invalid."""
        run, tests = self.attempt.committed, [finding.test for finding in self.findings]
        return run is not None and any(
            finding.counts_as == "refuted" and finding.test in tests for finding in run.findings
        )

    @property
    def counts_as(self) -> str | None:
        """An abandoned or edited attempt can count against a prediction, but never for it."""
        if self.was_refuted:
            return "refuted"
        if self.verdict == "supported" and (self.reworded or self.attempt.fate == "abandoned"):
            return None
        return _weakest(finding.counts_as for finding in self.findings)

    @property
    def source(self) -> str:
        """The study, and all that a reader must know of this attempt."""
        attempt = self.attempt
        remarks = [each for each in (attempt.run.label, FATES_IN_WORDS.get(attempt.fate)) if each]
        if self.reworded:
            remarks.append("earlier wording")
        if self.was_refuted:
            remarks.append("refuted as first committed")
        return f"{attempt.study} ({', '.join(remarks)})" if remarks else attempt.study


@dataclass(frozen=True)
class PredictionStanding:
    id: str
    wording: str
    withdrawn: bool
    """It was registered, and the theory no longer has it."""
    evidence: Sequence[Evidence]

    @cached_property
    def status(self) -> TheoryStatus:
        return status_of_prediction(each.counts_as for each in self.evidence)

    @property
    def is_open(self) -> bool:
        return not self.withdrawn and self.status not in ("supported", "refuted")


@dataclass(frozen=True)
class TheoryStanding:
    theory: Theory
    predictions: Sequence[PredictionStanding]
    attempts: Sequence[Attempt]

    @property
    def status(self) -> TheoryStatus:
        return status_of_theory(self.statuses)

    @property
    def statuses(self) -> list[TheoryStatus]:
        """Of its predictions, less those that were withdrawn without a verdict."""
        return [p.status for p in self.predictions if not p.withdrawn or p.status != "untested"]

    @property
    def summary(self) -> str:
        """`refuted`, or `partly supported, 1 of 4`."""
        if self.status != "partly supported":
            return self.status
        return f"{self.status}, {self.statuses.count('supported')} of {len(self.statuses)}"

    @property
    def tried(self) -> list[Attempt]:
        """A study that is only registered is no attempt, and neither is an exploratory one."""
        return [a for a in self.attempts if a.original.is_attempt and not a.run.is_exploratory]

    @property
    def explored(self) -> list[str]:
        current = (attempt for attempt in self.attempts if attempt.fate == "current")
        return list(dict.fromkeys(each.study for each in current if each.run.is_exploratory))

    @property
    def open(self) -> list[str]:
        return [each.id for each in self.predictions if each.is_open]

    @property
    def tally(self) -> str:
        """`3 (1 amended, 1 invalid)`."""
        fates = [attempt.fate for attempt in self.tried]
        kinds = [f"{fates.count(f)} {words}" for f, words in FATES_IN_WORDS.items() if f in fates]
        if invalid := sum(not attempt.run.valid for attempt in self.tried):
            kinds.append(f"{invalid} invalid")
        return f"{len(fates)}" + (f" ({', '.join(kinds)})" if kinds else "")


def status_of_prediction(verdicts: Iterable[str | None]) -> TheoryStatus:
    given = set(verdicts) - {None}
    if "supported" in given:
        return "contested" if "refuted" in given else "supported"
    if "refuted" in given:
        return "refuted"
    return "inconclusive" if given else "untested"


def status_of_theory(predictions: Iterable[TheoryStatus]) -> TheoryStatus:
    """A theory is as sound as its weakest prediction."""
    given = set(predictions)
    if given == {"supported", "untested"}:
        return "partly supported"
    order: tuple[TheoryStatus, ...] = ("refuted", "contested", "inconclusive", "supported")
    return next((status for status in order if status in given), "untested")


def standing_of(theory: Theory, attempts: Sequence[Attempt]) -> TheoryStanding:
    registered = {
        prediction: wording
        for attempt in attempts
        for prediction, wording in attempt.run.registration.design.predictions.items()
    }
    withdrawn = {key: words for key, words in registered.items() if key not in theory.predictions}
    predictions = []
    for key, wording in (theory.predictions | withdrawn).items():
        evidence = [
            Evidence(
                attempt,
                [finding for finding in attempt.run.findings if finding.test.prediction == key],
                reworded=tested != theory.predictions.get(key),
            )
            for attempt in attempts
            if (tested := attempt.run.registration.design.predictions.get(key))
        ]
        predictions.append(PredictionStanding(key, wording, key in withdrawn, evidence))
    return TheoryStanding(theory, predictions, attempts)


def _weakest(verdicts: Iterable[str | None]) -> str | None:
    """A prediction holds only if every test of it does."""
    given, order = set(verdicts), ("invalid", "refuted", "inconclusive", "supported")
    return next((verdict for verdict in order if verdict in given), None)
