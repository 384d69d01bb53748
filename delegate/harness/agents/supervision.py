"""Watching one turn of an agent until it ends, or must be ended."""

from __future__ import annotations

import queue
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from delegate.harness.backends.opencode.turn import Turn, Usage
from delegate.harness.state import inbox
from delegate.harness.state.budget import Budget
from delegate.harness.state.decisions import Halt, exhausted
from delegate.harness.state.log import Log
from delegate.runtime.errors import OpencodeError
from delegate.runtime.templates import render

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Event, Server

TICK_SECONDS = 0.1
# The most working time that a `kill -9` can keep off the books.
RECORD_SECONDS = 15
# Until the model is first called, a silence is opencode loading.
LOADING_SECONDS = 60
_NOBODY_HERE = "Nobody is here to answer. Decide for yourself, or report `Status: blocked`."


class Supervision:
    def __init__(
        self, log: Log, budget: Budget, model: str | None, server: Server, session: str
    ) -> None:
        self._log, self._budget, self._model = log, budget, model
        self._server, self._session = server, session
        self._is_author = session == log.run.conversation.session
        self._limits = budget.limits
        # opencode's books are complete even where ours were cut short by a crash.
        self._before = Usage.of(server.sessions())
        self._began = self._recorded = self._looked = time.monotonic()
        self._seconds_before = log.run.spending.seconds
        self._spent_by_batch = 0.0
        self._turn = Turn(session, self._began)
        self.last_words = ""

    def follow(self, prompt: str) -> Halt | None:
        server = self._server
        self._account(force=True)
        if halt := self._must_end():
            return halt
        try:
            with server.events() as events:
                self._tell(prompt)
                while not (halt := self._must_end()):
                    try:
                        self._see(events.get(timeout=TICK_SECONDS))
                    except queue.Empty:
                        is_over = self._turn.may_be_over and not server.is_busy(self._session)
                        if is_over and events.empty():
                            return self._ending()
                    self._account()
                    self._look_around()
            server.abort(self._session)
            return halt
        finally:
            self._account(force=True)

    def _tell(self, prompt: str | None) -> None:
        """Send a prompt, with whatever people have said meanwhile."""
        letters = inbox.waiting(self._log.folder) if self._is_author else []
        said = [render("said.md", text=letter.read_text()) for letter in letters]
        if text := "\n".join(filter(None, [prompt, *said])):
            self._log.say(text, "prompt")
            self._turn.await_reply()
            self._server.prompt(self._session, text, self._model)
        for letter in letters:
            letter.unlink()

    def _look_around(self) -> None:
        if time.monotonic() - self._looked > 5 * TICK_SECONDS:
            self._looked, self._spent_by_batch = time.monotonic(), self._budget.spent_by_batch()
            if self._turn.model and not self._turn.may_be_over:
                self._tell(None)

    def _see(self, event: Event | OpencodeError) -> None:
        if isinstance(event, OpencodeError):
            raise event
        for kind, text in self._turn.see(event, time.monotonic()):
            self._log.say(text, kind)
            if kind == "agent":
                self.last_words = text
        request = event.get("properties", {})
        if event.get("type") == "permission.asked":
            # What the user's config denies is never asked, and so stays denied.
            self._log.say(
                f"Allowed {request['permission']}: {' '.join(request['patterns'])}", "output"
            )
            self._server.allow(request["id"])
        elif event.get("type") == "question.asked":
            self._server.answer(request["id"], [_NOBODY_HERE] * len(request["questions"]))

    def _account(self, force: bool = False) -> None:
        run, now, turn = self._log.run, time.monotonic(), self._turn
        tokens = self._before.tokens + turn.usage.tokens
        delivered = (
            self._is_author and turn.model is not None and run.conversation.prompt is not None
        )
        if (
            force
            or delivered
            or tokens != run.spending.tokens
            or now - self._recorded > RECORD_SECONDS
        ):
            self._recorded = now
            cost = self._before.cost + turn.usage.cost
            self._log.record(
                replace(run.spending, tokens=tokens, cost=cost, seconds=self._seconds()),
                replace(
                    run.conversation,
                    used_model=turn.model or run.conversation.used_model,
                    prompt=None if delivered else run.conversation.prompt,
                ),
            )
            self._spent_by_batch = self._budget.spent_by_batch()

    def _seconds(self) -> float:
        return self._seconds_before + time.monotonic() - self._began

    def _must_end(self) -> Halt | None:
        limits, turn = self._limits, self._turn
        spending = replace(self._log.run.spending, seconds=self._seconds())
        run = replace(self._log.run, spending=spending)
        if exhausted(run, limits, self._spent_by_batch):
            return Halt("limit")
        if loop := turn.runaway():
            return Halt("mishap", loop)
        allowed = limits.stall_minutes * 60 + (0 if turn.model else LOADING_SECONDS)
        if turn.silence(time.monotonic()) > allowed:
            cause = f" The provider last said: {turn.retrying}" if turn.retrying else ""
            return Halt("mishap", f"The model stalled for {limits.stall_minutes:g} minutes.{cause}")
        return None

    def _ending(self) -> Halt | None:
        error = self._turn.error
        if error is None:
            return Halt("trailed off") if self._turn.trails_off else None
        # An error before any call to the model is about the request itself: an unknown model.
        if error.is_passing and self._turn.model:
            return Halt("mishap", f"The provider failed: {error.message}")
        return Halt("refused", error.message)
