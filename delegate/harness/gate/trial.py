"""Judging a campaign's idea: a cheap screen, and then a confirmation on fresh measurements."""

import time
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import fmean
from typing import NoReturn

from delegate.harness.gate import screening
from delegate.harness.gate.candidate import Candidate
from delegate.harness.gate.measure import Meter, Pairs, await_quiet
from delegate.harness.gate.rejection import Rejection
from delegate.harness.state import ledger
from delegate.harness.state.ledger import Figure, IdeaOutcome
from delegate.harness.state.run import Measurement
from delegate.harness.terms import tickets
from delegate.harness.terms.metric import Claim, Gain
from delegate.runtime import hashing
from delegate.runtime.errors import SetupError
from delegate.runtime.templates import code, listed

_SAVE_SECONDS = 5


def require_confirmed(candidate: Candidate, claim: Claim) -> None:
    space, merged = candidate.space, candidate.merged
    base = space.repository.git.tree_of(merged.tip)
    subject = hashing.of_value([base, merged.tree])[:16]
    if space.run.measurement.measured == [subject, "confirmed"]:
        return
    if merged.tree == base:
        raise Rejection("It changes nothing.")
    if candidate.unsteered:
        raise Rejection(
            "It changes what controls the checks or the metric: "
            f"{listed(candidate.unsteered.paths)}."
        )
    meter = Meter(candidate.checker, candidate.terms, claim, merged.tip)
    screening.screen(candidate, meter.base)
    with meter.branch(merged.tree) as branch:
        trial = _Trial(meter, branch, subject)
        await_quiet(space.log, candidate.terms.limits.quiet_minutes)
        try:
            trial.screen()
            trial.confirm()
        except ValueError as error:
            raise SetupError(f"{error} Give `by` as an amount, without %.") from error


class _Trial:
    """The pairs are journalled as they come, so a restart goes on with the same test."""

    def __init__(self, meter: Meter, branch: Path, subject: str) -> None:
        self._meter, self._branch, self._subject = meter, branch, subject
        self._claim, self._space = meter.claim, meter.checker.space
        self._log, self._name = self._space.log, self._space.run.name
        self._campaign = str(self._space.run.order.campaign)

    def screen(self) -> None:
        idea = ledger.read_ledger(self._space.repository, self._campaign).idea(self._name)
        if idea.tickets:
            return
        size = tickets.screen_size(self._claim)
        self._log.say(f"Screening {code(self._claim.key)} on {size} pairs")
        gain = tickets.screened(self._claim, self._pairs("screen", size))
        with self._editing() as book:
            book.idea(self._name).screen = Figure(estimate=gain.estimate, pairs=size)
        if gain.verdict != "clears":
            self._refuse(
                "screened out",
                f"The screen shows no clear gain: {gain.estimate:+.3g}{self._claim.unit}.",
            )

    def confirm(self) -> None:
        self._take_ticket()
        began = time.monotonic()
        for size in tickets.look_sizes(self._claim):
            self._log.say(f"Confirming on {size} fresh pairs")
            answer, gain = tickets.judged(self._claim, pairs := self._pairs("confirmation", size))
            with self._editing() as book:
                idea = book.idea(self._name)
                idea.confirmation = Figure(
                    estimate=gain.estimate, interval=(gain.low, gain.high), pairs=size
                )
                idea.value = None if self._claim.versus else fmean(own for _, own in pairs)
                idea.is_confirmed |= answer == "confirmed"
            if (
                answer != "open"
                or 2 * (time.monotonic() - began) > 60 * self._meter.terms.limits.minutes
            ):
                break
        finding = self._described(gain, size)
        if answer != "confirmed":
            self._refuse("not confirmed", f"Not confirmed: {finding}")
        self._log.record(
            Measurement(
                pairs, measured=[self._subject, "confirmed"], finding=f"Confirmed: {finding}"
            )
        )
        self._log.say(self._log.run.measurement.finding)

    def _take_ticket(self) -> None:
        """Before any measuring, so that an abandoned confirmation counts."""
        with self._editing() as book:
            idea = book.idea(self._name)
            is_begun = self._log.run.measurement.measured == [self._subject, "confirmation"]
            # A further test of what has passed one is no further chance.
            if is_begun or idea.is_confirmed:
                return
            if has_ticket := book.tickets > 0:
                idea.tickets.append(self._subject)
        if not has_ticket:
            self._refuse("cut short", "The campaign has no confirmation left for it.")
        self._log.record(Measurement(measured=[self._subject, "confirmation"]))

    def _pairs(self, stage: str, size: int) -> Pairs:
        known, base = self._log.run.measurement, self._meter.base()
        pairs = list(known.pairs) if known.measured == [self._subject, stage] else []
        saved = time.monotonic()
        for pair in self._meter.pairs(len(pairs), size, base, self._branch):
            pairs.append(pair)
            if len(pairs) == size or time.monotonic() - saved > _SAVE_SECONDS:
                self._log.record(Measurement(list(pairs), measured=[self._subject, stage]))
                saved = time.monotonic()
        return pairs[:size]

    def _refuse(self, outcome: IdeaOutcome, reason: str) -> NoReturn:
        with self._editing() as book:
            book.idea(self._name).ruling = outcome
        raise Rejection(reason)

    def _described(self, gain: Gain, size: int) -> str:
        unit = self._claim.unit
        return (
            f"a gain in {code(self._claim.key)} of {gain.estimate:+.3g}{unit}, with a 99% interval "
            f"of {gain.low:+.3g}{unit} to {gain.high:+.3g}{unit} over {size} fresh pairs."
        )

    def _editing(self) -> AbstractContextManager[ledger.CampaignLedger]:
        return ledger.editing(self._space.repository, self._campaign)
