"""An agent behind an opencode server of its own: the author of a run's work, or its reviewer."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from delegate.harness.agents.supervision import Supervision
from delegate.harness.isolation.sandbox import Walls
from delegate.harness.opencode import launch
from delegate.harness.state.decisions import Halt
from delegate.harness.state.job import Job
from delegate.harness.state.repository import SHARED
from delegate.harness.workspace import shared
from delegate.runtime.errors import OpencodeError
from delegate.runtime.processes import Place
from delegate.runtime.templates import render

if TYPE_CHECKING:
    from delegate.harness.opencode.server import Server

_AUTHOR_MAY_NOT = [("question", "*"), ("edit", f"{SHARED}/*")]
_READING_TOOLS = ["read", "grep", "glob", "list"]


class Agent(ExitStack):
    """Starts a server when one is needed. Closing ends it, and all that the agent started."""

    def __init__(self, job: Job, read_only: bool = False) -> None:
        super().__init__()
        self._job, self._read_only = job, read_only
        self._server: Server | None = None

    def take_turn(self) -> Halt | None:
        """Deliver the run's prompt and wait. None means that the agent stopped by itself."""
        job = self._job
        if job.run.is_resume or job.run.is_objection:
            resumes = job.run.resumes + job.run.is_resume
            job.journal.record(resumes=resumes, is_resume=False, is_objection=False)
        try:
            server = self._server or self._start()
            session = job.run.session or server.create_session(job.run.name, _AUTHOR_MAY_NOT)
            job.journal.record(session=session)
            return Supervision(job, server, session).follow(
                job.run.prompt or render("interrupted.md")
            )
        except OpencodeError as error:
            self.close()
            return Halt("mishap", str(error))

    def ask(self, prompt: str) -> str:
        """The last words of a fresh session that can only read. Empty if it was cut short."""
        try:
            server = self._server or self._start()
            session = server.create_session("review", [("*", "*")], _READING_TOOLS)
            supervision = Supervision(self._job, server, session)
            return "" if supervision.follow(prompt) else supervision.last_words
        except OpencodeError:
            self.close()
            return ""

    def _start(self) -> Server:
        job = self._job
        shared.link(job)
        shared.remember(job)
        self.callback(shared.review, job)
        self.callback(setattr, self, "_server", None)
        job.say("Starting opencode")
        server = launch.serve(self._place(), job.folder, job.secrets, job.config.pass_env)
        self._server = self.enter_context(server)
        return self._server

    def _place(self) -> Place:
        job = self._job
        # A project config that was never committed is the user's too, but no worktree has it.
        own = (job.repository.root / name for name in ("opencode.json", "opencode.jsonc"))
        lacking = [
            path for path in own if path.exists() and not (job.worktree / path.name).exists()
        ]
        variables = {"OPENCODE_CONFIG": str(lacking[0])} if lacking else {}
        variables |= {**job.place(job.worktree, confined=False).environment, **job.rehearsal}
        walls = Walls(launch.own_folders(job.folder, variables))
        if self._read_only:
            walls += Walls(read_only=[job.worktree])
        return job.place(job.worktree, extra=walls).using(**variables | job.pilot_store)
