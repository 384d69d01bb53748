"""Watching one turn of an agent until it ends, or must be ended."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from delegate.harness.agents import billing
from delegate.harness.agents.outages import Outage
from delegate.harness.agents.turn import Turn
from delegate.harness.backends.events import Charged, Ended, Event, Owed, ProviderFault, ToolBegan
from delegate.harness.backends.protocol import Backend
from delegate.harness.config import Price
from delegate.harness.state import inbox
from delegate.harness.state.budget import Budget
from delegate.harness.state.decisions import Halt, exhausted
from delegate.harness.state.log import Log
from delegate.harness.state.run import Spending
from delegate.runtime.clock import Stopwatch
from delegate.runtime.templates import code, render

TICK_SECONDS = 0.1
LOOK_SECONDS = 0.5
# The most working time that a `kill -9` can keep off the books.
RECORD_SECONDS = 15
# Until the model is first called, a silence is the agent loading.
LOADING_SECONDS = 60
# For this long an agent may retry by itself, which disturbs its work less than a new turn.
RETRY_SECONDS = 10


@dataclass(frozen=True)
class Oversight:
    """What outlasts a turn."""

    log: Log
    budget: Budget
    prices: Mapping[str, Price]
    outage: Outage
    is_author: bool


class Supervision:
    def __init__(self, oversight: Oversight, backend: Backend) -> None:
        self._over, self._log, self._backend = oversight, oversight.log, backend
        self._clock, self.turn = Stopwatch(), Turn()
        self._now = self._recorded = self._looked = 0.0
        self._spending = self._log.run.spending
        self._last_call: Charged | None = None
        self._owed: Charged | None = None
        self._spent_by_batch = oversight.budget.spent_by_batch()
        self._pauses_at_last_sign = 0
        self._can_steer = oversight.is_author

    def follow(self, prompt: str) -> Halt | None:
        if halt := self._must_end():
            return halt
        try:
            self._begin(prompt)
            while not (halt := self._must_end()):
                self._see(self._backend.poll(TICK_SECONDS))
                if self.turn.ended:
                    return self._ending(self.turn.ended)
                self._look_around()
            self._see(self._backend.cancel())
            return halt
        finally:
            self._record()

    def _begin(self, prompt: str) -> None:
        """With whatever people have said. The journal keeps it until the model has it."""
        letters = inbox.waiting(self._log.folder) if self._over.is_author else []
        if letters:
            prompt = "\n".join([prompt, *map(_as_prompt, letters)])
            self._log.record(replace(self._log.run.conversation, prompt=prompt))
        for letter in letters:
            letter.unlink()
        self._log.say(prompt, "prompt")
        self._backend.prompt(prompt)

    def _see(self, events: list[Event]) -> None:
        before, self._now = self._now, self._clock.read()
        if not self._is_in_outage:
            self._spending = replace(
                self._spending, seconds=self._spending.seconds + self._now - before
            )
        had_model = self.turn.model
        for event in events:
            self._pauses_at_last_sign = self._clock.pauses
            if line := self.turn.see(event, self._now):
                self._log.say(line[1], line[0])
            if isinstance(event, Charged):
                self._charge(event)
            elif isinstance(event, Owed):
                self._last_call = event.charge
            if self.turn.is_in_tool:
                self._owed = self._last_call
            if _shows_an_answer(event):
                self._over.outage.clear()
        is_news = (
            self._booked.tokens != self._log.run.spending.tokens or self.turn.model != had_model
        )
        if is_news or self._now - self._recorded > RECORD_SECONDS:
            self._record(is_delivered=not had_model and self.turn.model is not None)

    @property
    def _booked(self) -> Spending:
        """With the call whose tool is running, for which a stop or a kill would never charge."""
        return self._after(self._owed) if self._owed else self._spending

    def _after(self, charge: Charged) -> Spending:
        stated = billing.stated_price(self._over.prices, charge.model)
        return billing.after(self._spending, charge, stated, self._backend.price_of(charge.model))

    def _charge(self, charge: Charged) -> None:
        was_estimate = self._spending.is_estimate
        self._spending, self._last_call, self._owed = self._after(charge), None, None
        if self._spending.is_estimate and not was_estimate:
            self._log.warn(
                f"The price or the usage of {code(charge.model)} is unknown, so the cost is a high "
                "estimate. `[prices]` in `delegate.toml` states a price, which may be 0."
            )

    def _record(self, is_delivered: bool = False) -> None:
        told = self._log.run.conversation
        if self._over.is_author:
            told = replace(told, used_model=self.turn.model or told.used_model)
            told = replace(told, prompt=None) if is_delivered else told
        self._log.record(self._booked, told)
        self._recorded, self._spent_by_batch = self._now, self._over.budget.spent_by_batch()

    def _look_around(self) -> None:
        if self._now - self._looked < LOOK_SECONDS:
            return
        self._looked, self._spent_by_batch = self._now, self._over.budget.spent_by_batch()
        is_listening = self._can_steer and self.turn.model and not self.turn.fault
        for letter in inbox.waiting(self._log.folder) if is_listening else []:
            self._can_steer = self._backend.steer(text := _as_prompt(letter))
            if not self._can_steer:
                return
            self._log.say(text, "prompt")
            letter.unlink()

    @property
    def _is_in_outage(self) -> bool:
        return bool(self.turn.fault and not self.turn.is_in_tool)

    def _must_end(self) -> Halt | None:
        limits, turn = self._over.budget.limits, self.turn
        if exhausted(replace(self._log.run, spending=self._spending), limits, self._spent_by_batch):
            return Halt("limit")
        if turn.is_cut_off:
            return Halt("outage", "Its replies keep breaking off.")
        if loop := turn.runaway():
            return Halt("mishap", loop)
        if turn.fault and self._is_in_outage and not self._may_retry(turn.fault):
            return _halt_for(turn.fault)
        allowed = limits.stall_minutes * 60 + (0 if turn.model else LOADING_SECONDS)
        if turn.silence(self._now) <= allowed or turn.fault:
            return None
        if self._clock.pauses > self._pauses_at_last_sign:
            return Halt("outage", "The connection was lost while this machine was paused.")
        return Halt("mishap", f"The model stalled for {limits.stall_minutes:g} minutes.")

    def _may_retry(self, fault: ProviderFault) -> bool:
        if fault.kind != "outage" or self._over.outage.is_trying:
            return False
        asked = max((fault.retry_at or 0) - time.time(), 0)
        has_failed_for = self.turn.last_failure - self.turn.failing_since
        # A long silence after a failure may be the answer to the next try, until it is a stall.
        is_stalled = self.turn.silence(self._now) > 60 * self._over.budget.limits.stall_minutes
        return has_failed_for + asked < RETRY_SECONDS and not is_stalled

    def _ending(self, ended: Ended) -> Halt | None:
        if ended.fault:
            return _halt_for(ended.fault)
        return Halt("trailed off") if ended.is_cut_short or self.turn.trails_off else None


def _shows_an_answer(event: Event) -> bool:
    match event:
        case Charged(is_estimate=False) | ToolBegan() | Ended(fault=None):
            return True
    return False


def _halt_for(fault: ProviderFault) -> Halt:
    reason = f"The provider failed: {fault.message}" if fault.kind == "mishap" else fault.message
    return Halt(fault.kind, reason, fault.retry_at)


def _as_prompt(letter: Path) -> str:
    return render("said.md", text=letter.read_text())
