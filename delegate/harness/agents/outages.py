"""Waiting out an outage. Runs that share a provider wait as one, and take turns to try it."""

import json
import time
from contextlib import AbstractContextManager
from typing import Any

from delegate.harness.isolation.secrecy import text_of
from delegate.harness.state.decisions import Halt
from delegate.harness.state.log import Log
from delegate.harness.state.repository import Repository
from delegate.harness.terms.terms import Staff
from delegate.runtime import hashing
from delegate.runtime.clock import Stopwatch
from delegate.runtime.files import write_atomically
from delegate.runtime.locks import Lock

LONGEST_BACK_OFF_SECONDS = 300
# How long the others leave to the run that is trying the provider.
TRY_SECONDS = 30


class Outage:
    """As one run sees it. What the runs share is a notice: until when to wait, and why."""

    def __init__(self, repository: Repository, staff: Staff, log: Log, minutes: float) -> None:
        name = hashing.of_value(list(staff))[:16]
        self._notice = repository.git_folder / "delegate" / "outages" / f"{name}.json"
        self._log, self._patience = log, 60 * minutes
        self._waited, self._failures, self._not_before = 0.0, 0, 0.0
        self._reason = ""
        self.is_trying = False
        """Whether this run's next call is the one that finds out if the outage is over."""

    def report(self, halt: Halt) -> None:
        self._failures, self._reason = self._failures + 1, halt.reason
        self._not_before = max(halt.retry_at or 0, time.time() + 1)
        with self._locked():
            failures = max(self._failures, self._read().get("failures", 0) + self.is_trying)
            back_off = min(2 ** min(failures, 20), LONGEST_BACK_OFF_SECONDS)
            until = max(self._not_before, time.time() + back_off)
            self._write(until=until, reason=halt.reason, failures=failures, told=halt.retry_at)

    def clear(self) -> None:
        """The provider has answered."""
        if self.is_trying or self._failures:
            self._notice.unlink(missing_ok=True)
        self._waited, self._failures, self.is_trying = 0, 0, False

    def wait(self) -> Halt | None:
        """Until it is this run's turn to call. Returns a halt if that is beyond its patience."""
        clock, before = Stopwatch(), self._waited
        try:
            while (until := self._take_turn()) > time.time():
                self._waited, notice = before + clock.read(), self._read()
                reason, told = notice.get("reason", self._reason), notice.get("told") or 0
                if self._waited + max(told - time.time(), 0) >= self._patience:
                    self._notice.unlink(missing_ok=True)  # The next command finds out afresh.
                    return Halt("outage", reason, told or None)
                self._log.wait_for(f"the provider: {reason}", round(until))
                time.sleep(0.25)
            return None
        finally:
            self._log.stop_waiting()

    def _take_turn(self) -> float:
        """The time from which this run may call. If that is now, the others are made to wait."""
        if not self._notice.exists():
            return self._not_before
        with self._locked():
            notice = self._read()
            until: float = max(notice.get("until", 0), self._not_before)
            if notice and until <= time.time():
                self.is_trying = True
                self._write(**notice | {"until": time.time() + TRY_SECONDS})
            return until

    def _locked(self) -> AbstractContextManager[int]:
        return Lock(self._notice.with_suffix(".lock")).held()

    def _read(self) -> dict[str, Any]:
        return dict(json.loads(text_of(self._notice) or "{}"))

    def _write(self, **notice: object) -> None:
        write_atomically(self._notice, self._log.secrets.hide(json.dumps(notice)))
