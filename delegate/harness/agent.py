"""The agent at work: one turn at a time, watched until it ends or must be ended."""

import queue
import time
from contextlib import ExitStack
from dataclasses import replace

from delegate.harness import shared
from delegate.harness.decisions import Halt, exhausted
from delegate.harness.job import Job
from delegate.harness.opencode.server import Event, Server, serve
from delegate.harness.opencode.turn import Turn, Usage
from delegate.harness.repository import SHARED
from delegate.runtime.errors import OpencodeError
from delegate.runtime.processes import Place
from delegate.runtime.templates import render

TICK_SECONDS = 0.25
# The most working time that a `kill -9` can keep off the books.
RECORD_SECONDS = 15
_NOBODY_HERE = "Nobody is here to answer. Decide for yourself, or report `Status: blocked`."


class Agent(ExitStack):
    """Starts a server when one is needed. Closing ends it, and all that the agent started."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job
        self._server: Server | None = None

    def take_turn(self) -> Halt | None:
        """Deliver the run's prompt and wait. None means that the agent stopped by itself."""
        job = self._job
        if job.run.is_resume:
            job.journal.record(resumes=job.run.resumes + 1, is_resume=False)
        try:
            server = self._server or self._start()
            session = job.run.session or server.create_session(job.run.name, f"{SHARED}/*")
            job.journal.record(session=session)
            return _Watch(job, server, session).until_over()
        except OpencodeError as error:
            self.close()
            return Halt("mishap", str(error))

    def _start(self) -> Server:
        job = self._job
        shared.link(job)
        shared.remember(job)
        self.callback(shared.review, job)
        self.callback(setattr, self, "_server", None)
        job.say("Starting opencode")
        self._server = self.enter_context(serve(_place(job), job.folder))
        return self._server


def _place(job: Job) -> Place:
    place = job.place(job.worktree)
    # A project config that was never committed is the user's too, but no worktree has it.
    own = (job.repository.root / name for name in ("opencode.json", "opencode.jsonc"))
    lacking = [path for path in own if path.exists() and not (job.worktree / path.name).exists()]
    extra = {"OPENCODE_CONFIG": str(lacking[0])} if lacking else {}
    return replace(place, environment={**extra, **place.environment, **job.rehearsal})


class _Watch:
    def __init__(self, job: Job, server: Server, session: str) -> None:
        self._job, self._server, self._session = job, server, session
        self._limits = job.limits
        # opencode's books are complete even where ours were cut short by a crash.
        self._before = Usage.of(server.sessions())
        self._began = self._recorded = time.monotonic()
        self._seconds_before = job.run.seconds
        self._turn = Turn(session, self._began)

    def until_over(self) -> Halt | None:
        job, server = self._job, self._server
        self._account(force=True)
        if halt := self._must_end():
            return halt
        prompt = job.run.prompt or render("interrupted.md")
        try:
            with server.events() as events:
                job.say(prompt, "prompt")
                server.prompt(self._session, prompt, job.model)
                while not (halt := self._must_end()):
                    try:
                        self._see(events.get(timeout=TICK_SECONDS))
                    except queue.Empty:
                        is_over = self._turn.may_be_over and not server.is_busy(self._session)
                        if is_over and events.empty():
                            return self._ending()
                    self._account()
            server.abort(self._session)
            return halt
        finally:
            self._account(force=True)

    def _see(self, event: Event | OpencodeError) -> None:
        if isinstance(event, OpencodeError):
            raise event
        for kind, text in self._turn.see(event, time.monotonic()):
            self._job.say(text, kind)
        request = event.get("properties", {})
        if event.get("type") == "permission.asked":
            # What the user's config denies is never asked, and so stays denied.
            self._job.say(f"Allowed {request['permission']}: {' '.join(request['patterns'])}")
            self._server.allow(request["id"])
        elif event.get("type") == "question.asked":
            self._server.answer(request["id"], [_NOBODY_HERE] * len(request["questions"]))

    def _account(self, force: bool = False) -> None:
        run, now, turn = self._job.run, time.monotonic(), self._turn
        tokens = self._before.tokens + turn.usage.tokens
        delivered = turn.model is not None and run.prompt is not None
        if force or delivered or tokens != run.tokens or now - self._recorded > RECORD_SECONDS:
            self._recorded = now
            self._job.journal.record(
                tokens=tokens,
                cost=self._before.cost + turn.usage.cost,
                seconds=self._seconds(),
                used_model=turn.model or run.used_model,
                prompt=None if delivered else run.prompt,
            )

    def _seconds(self) -> float:
        return self._seconds_before + time.monotonic() - self._began

    def _must_end(self) -> Halt | None:
        limits, turn = self._limits, self._turn
        if exhausted(replace(self._job.run, seconds=self._seconds()), limits):
            return Halt("limit")
        if loop := turn.runaway():
            return Halt("mishap", loop)
        # Until the model is first called, the silence is opencode loading, not the model.
        allowed = limits.stall_minutes * 60 + (0 if turn.model else 60)
        if turn.silence(time.monotonic()) > allowed:
            cause = f" The provider last said: {turn.retrying}" if turn.retrying else ""
            return Halt("mishap", f"The model stalled for {limits.stall_minutes:g} minutes.{cause}")
        return None

    def _ending(self) -> Halt | None:
        error = self._turn.error
        if error is None:
            return None
        # An error before any call to the model is about the request itself: an unknown model.
        if error.is_passing and self._turn.model:
            return Halt("mishap", f"The provider failed: {error.message}")
        return Halt("refused", error.message)
