"""An agent behind an opencode server of its own: the author of a run's work, or its reviewer."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from delegate.cloud.agents.services import bucket_service, cloud_service
from delegate.cloud.grant import Grant
from delegate.harness.agents.supervision import Supervision
from delegate.harness.backends.opencode import launch, logins, rules
from delegate.harness.backends.opencode.outfit import Outfit
from delegate.harness.backends.opencode.providers import Finder
from delegate.harness.backends.opencode.settings import read_settings
from delegate.harness.isolation import environment
from delegate.harness.isolation.shell import Allowance, Workdir
from delegate.harness.isolation.walls import Walls
from delegate.harness.state.budget import Budget
from delegate.harness.state.decisions import Halt
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import shared
from delegate.harness.workspace.space import BASE_VARIABLE, Workspace
from delegate.research.checkout import STORE_VARIABLE
from delegate.runtime.errors import OpencodeError
from delegate.runtime.processes import size_of
from delegate.runtime.processes.services import Service
from delegate.runtime.templates import code, render

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Server


class Agent(ExitStack):
    """Starts a server when one is needed. Closing ends it, and all that the agent started."""

    def __init__(
        self, space: Workspace, terms: Terms, user: Mapping[str, str], is_reviewer: bool = False
    ) -> None:
        """`user` holds the variables by which opencode's settings are found."""
        super().__init__()
        self._space, self._terms, self._user, self._is_reviewer = space, terms, user, is_reviewer
        self.budget = Budget(terms.limits, space.log.journal, space.repository)
        self._server: Server | None = None

    def take_turn(self) -> Halt | None:
        """Deliver the run's prompt and wait. None means that the agent stopped by itself."""
        log = self._space.log
        conversation, spending = log.run.conversation, log.run.spending
        if conversation.is_resume:
            spending = replace(spending, resumes=spending.resumes + 1)
        log.record(spending, replace(conversation, is_resume=False, is_objection=False))
        try:
            server = self._server or self._start()
            session = log.run.conversation.session or server.create_session(
                log.run.name, rules.AUTHOR
            )
            log.record(replace(log.run.conversation, session=session))
            return self._supervise(server, session).follow(
                log.run.conversation.prompt or render("interrupted.md")
            )
        except OpencodeError as error:
            self.close()
            return Halt("mishap", str(error))

    def ask(self, prompt: str) -> str:
        """The last words of a fresh session that can only read. Empty if it was cut short."""
        try:
            server = self._server or self._start()
            session = server.create_session("review", rules.for_reviewer(server.users_rules()))
            supervision = self._supervise(server, session)
            return "" if supervision.follow(prompt) else supervision.last_words
        except OpencodeError:
            self.close()
            return ""

    def _supervise(self, server: Server, session: str) -> Supervision:
        return Supervision(self._space.log, self.budget, self._terms.model, server, session)

    def _start(self) -> Server:
        space, log, links = self._space, self._space.log, self._terms.shared
        shared.link(space.worktree, links)
        shared.remember(space, links)
        self.callback(shared.review, space, links)
        self.callback(setattr, self, "_server", None)
        log.say("Starting opencode")

        workdir = space.workdir(space.worktree)
        if self._is_reviewer:  # Nothing that the author left in its own home may sway it.
            workdir = replace(workdir, private=workdir.private.with_name("reviewer"))
        outfit = self._outfit(workdir)
        entered = self.enter_context(space.shell.enter(workdir, self._access(outfit)))
        is_confined = space.shell.policy.is_confined
        usual = {} if is_confined else {k: v for k, v in os.environ.items() if k.startswith("XDG_")}
        passed = environment.passed(os.environ, space.config.pass_env)
        kept = {k: v for k, v in (usual | passed).items() if k.startswith(("XDG_", "OPENCODE_"))}
        place = entered.place.using(SHELL=outfit.write_shell(entered.place.environment, kept))

        log.secrets.add([password := token_urlsafe(24)])
        self.callback(log.secrets.redact, log.folder / launch.LOG, size_of(log.folder / launch.LOG))
        server = launch.serve(place, log.folder, password, entered.loopback.reach)
        self._server = self.enter_context(server)
        return self._server

    def _outfit(self, workdir: Workdir) -> Outfit:
        space, log, folder = self._space, self._space.log, workdir.private / "opencode"
        logins.take_back(folder, self._user)  # From a server that was killed along with us.
        self.callback(logins.take_back, folder, self._user)
        root = None if self._terms.is_rehearsal else space.repository.root
        settings = read_settings(root, self._user, log.folder / "denials.json")
        providers = Finder(settings, space.config.pass_env).providers_for(self._terms.model)
        log.secrets.add([*settings.secrets(), *(each.key for each in providers if each.key)])
        for name in (code(each.name) for each in providers if each.login):
            log.note_confinement(
                f"The subscription login for {name} could not be kept out: the agent could read it."
            )
        return Outfit(folder, settings, providers, log.secrets)

    def _access(self, outfit: Outfit) -> Allowance:
        space, is_author = self._space, not self._is_reviewer
        access = outfit.make(space.worktree, reads_rules=is_author)
        (sessions := space.log.folder / launch.SESSIONS).mkdir(exist_ok=True)
        return Allowance(
            walls=access.walls + Walls(writable=[sessions]),
            services=[*access.services, *(self._cloud_services() if is_author else [])],
            hosts=access.hosts,
            variables={**access.variables, BASE_VARIABLE: space.run.base},
            may_write=is_author,
            may_commit=False,
        )

    def _cloud_services(self) -> list[Service]:
        """The harness keeps the keys to the store and the cloud, and the budget."""
        space, run = self._space, self._space.run
        readable, writable = list(space.opened.readable_urls), list(space.opened.writable_urls)
        store = (os.environ.get(STORE_VARIABLE) or space.config.store or "").rstrip("/")
        if store.startswith("s3://"):
            readable.append(store)
            writable.append(f"{store}/agents/{run.name}-{run.number}")
        hours = 0 if self._terms.is_rehearsal else self._terms.limits.cloud_hours
        grant = Grant(hours, space.log.folder / "cloud")
        return [
            bucket_service(readable, writable),
            cloud_service(space.repository.root, grant, readable, writable),
        ]
