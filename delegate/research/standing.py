"""Where a prediction and a theory stand, given every attempt to test them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from delegate.research.evidence import Run
from delegate.research.theory import Theory
from delegate.research.verdicts import Finding

Status = Literal["untested", "supported", "refuted", "contested", "inconclusive"]
Fate = Literal["current", "amended", "abandoned"]


@dataclass(frozen=True)
class Attempt:
    run: Run
    fate: Fate

    @property
    def study(self) -> str:
        return self.run.registration.study


@dataclass(frozen=True)
class Evidence:
    """What one attempt says of one prediction."""

    attempt: Attempt
    findings: Sequence[Finding]
    reworded: bool
    """Whether it tested another wording than the theory has now."""

    @property
    def verdict(self) -> str | None:
        """A prediction holds only if every test of it does."""
        verdicts = {finding.verdict for finding in self.findings}
        order = ("invalid", "refuted", "inconclusive", "supported")
        return next((verdict for verdict in order if verdict in verdicts), None)

    @property
    def counts_as(self) -> str | None:
        """Dropping a study or rewording a claim neither buries a refutation nor wins support."""
        set_aside = self.reworded or self.attempt.fate == "abandoned"
        return None if set_aside and self.verdict == "supported" else self.verdict

    @property
    def source(self) -> str:
        """The study, and all that a reader must know of this attempt."""
        attempt = self.attempt
        fate = "" if attempt.fate == "current" else attempt.fate
        remarks = [attempt.run.label, fate, "earlier wording" * self.reworded]
        return attempt.study + (f" ({', '.join(filter(None, remarks))})" if any(remarks) else "")


@dataclass(frozen=True)
class PredictionStanding:
    id: str
    wording: str
    withdrawn: bool
    """It was registered, and the theory no longer has it."""
    evidence: Sequence[Evidence]

    @property
    def status(self) -> Status:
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
    def status(self) -> Status:
        return status_of_theory(each.status for each in self.predictions)

    @property
    def open(self) -> list[str]:
        return [each.id for each in self.predictions if each.is_open]

    @property
    def tally(self) -> str:
        """`3 (1 amended, 1 abandoned)`."""
        fates = [attempt.fate for attempt in self.attempts]
        kinds = [
            f"{fates.count(fate)} {fate}" for fate in ("amended", "abandoned") if fate in fates
        ]
        if invalid := sum(not attempt.run.valid for attempt in self.attempts):
            kinds.append(f"{invalid} invalid")
        return f"{len(fates)}" + (f" ({', '.join(kinds)})" if kinds else "")


def status_of_prediction(verdicts: Iterable[str | None]) -> Status:
    given = set(verdicts) - {None}
    if "supported" in given:
        return "contested" if "refuted" in given else "supported"
    if "refuted" in given:
        return "refuted"
    return "inconclusive" if given else "untested"


def status_of_theory(predictions: Iterable[Status]) -> Status:
    """A theory is as sound as its weakest tested prediction."""
    given = set(predictions)
    order: tuple[Status, ...] = ("refuted", "contested", "inconclusive", "supported")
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
