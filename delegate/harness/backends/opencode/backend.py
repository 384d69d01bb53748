"""A running opencode of either version, as a `Backend`."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from delegate.harness.backends.events import (
    MAIN,
    Called,
    Charged,
    Ended,
    Event,
    Owed,
    ProviderFault,
)
from delegate.harness.backends.opencode.dialect import Dialect
from delegate.harness.backends.opencode.logins import Loan
from delegate.harness.backends.opencode.settings import UserSettings
from delegate.harness.backends.protocol import Posting
from delegate.harness.config import Price
from delegate.harness.isolation.route import Traffic

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Server

SETTLE_SECONDS = 0.5
CANCEL_SECONDS = 5


@dataclass
class Opencode:
    posting: Posting
    server: Server
    dialect: Dialect
    settings: UserSettings
    traffic: Traffic
    loan: Loan
    local_providers: Collection[str]
    is_usable: bool = True
    _ending: Ended | None = field(default=None, init=False)
    _dollars_a_token: float = field(default=0, init=False)
    _settled: float = field(default=0, init=False)
    _logins_at_prompt: int = field(default=0, init=False)

    def open_session(self, earlier: str | None) -> str:
        title = "review" if self.posting.is_reviewer else self.posting.log.run.name
        return self.dialect.open_session(earlier, title, self.posting.is_reviewer)

    def prompt(self, text: str) -> None:
        self.loan.await_turn()
        self._ending, self._logins_at_prompt = None, self.loan.changes
        self.dialect.prompt(text)

    def steer(self, text: str) -> bool:
        if self._ending is None:
            self.dialect.prompt(text)
        return self._ending is None

    def poll(self, seconds: float) -> list[Event]:
        raw = self.server.next_events(seconds)
        found = [event for each in raw for event in self.dialect.translate(each)]
        for event in found:
            if isinstance(event, Ended):
                self._ending = event
            elif isinstance(event, Called) and event.thread == MAIN:
                self._ending = None
        events = [self._located(each) for each in found if not isinstance(each, Ended)]
        for charge in (each for each in events if isinstance(each, Charged)):
            self._dollars_a_token = charge.dollars / max(sum(charge.tokens), 1)
            self.loan.end_turn()
        if time.monotonic() - self._settled > SETTLE_SECONDS:
            self._settled = time.monotonic()
            self.loan.settle()
        if raw or not self._ending or self.dialect.is_busy():
            return [*events, *self._unreported()]
        return [*self._unreported(patience=1), self._ended(self._ending)]

    def cancel(self) -> list[Event]:
        self.dialect.abort()
        self.loan.end_turn()
        deadline, events = time.monotonic() + CANCEL_SECONDS, list[Event]()
        while time.monotonic() < deadline and ((more := self.poll(0.1)) or self.dialect.is_busy()):
            events += more
            self._ending = None
        return [*events, *self._unreported(patience=1)]

    def booked_cost(self) -> float:
        return sum(each.get("cost") or 0 for each in self.dialect.sessions())

    def price_of(self, model: str) -> Price | None:
        return self.settings.price_of(model)

    def _located(self, event: Event) -> Event:
        if isinstance(event, Charged) and event.model.partition("/")[0] in self.local_providers:
            return replace(event, is_local=True)
        return event

    def _unreported(self, patience: float = 0) -> list[Event]:
        """opencode charges for every call with a usage itself, though only after its tools."""
        charges = [Charged.of(call) for call in self.traffic.take(patience) if call.status == 200]
        return [each if each.is_estimate else Owed(self._priced(each)) for each in charges]

    def _priced(self, charge: Charged) -> Charged:
        return replace(charge, dollars=self._dollars_a_token * sum(charge.tokens))

    def _ended(self, ending: Ended) -> Ended:
        self.loan.end_turn()
        self._ending = None
        if ending.fault and ending.fault.kind != "outage" and self.loan.is_open:
            time.sleep(2 * SETTLE_SECONDS)  # For the run that renewed the login to hand it back.
            self.loan.settle()
            if self.loan.changes > self._logins_at_prompt:
                return Ended(ProviderFault("outage", "Another run renewed the login first."))
        return ending
