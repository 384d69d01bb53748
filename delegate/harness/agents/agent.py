"""The author of a run's work, or its reviewer, whichever program plays it."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace

from delegate.cloud.agents.services import bucket_service, cloud_service
from delegate.cloud.grant import Grant
from delegate.harness.agents.outages import Outage
from delegate.harness.agents.supervision import Oversight, Supervision
from delegate.harness.backends.drivers import driver_of
from delegate.harness.backends.protocol import Backend, Posting
from delegate.harness.isolation.shell import Allowance, Entered
from delegate.harness.state.budget import Budget
from delegate.harness.state.decisions import Halt
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import shared
from delegate.harness.workspace.space import BASE_VARIABLE, Workspace
from delegate.research.checkout import STORE_VARIABLE
from delegate.runtime.errors import AgentError, SetupError
from delegate.runtime.processes.services import Service
from delegate.runtime.templates import render


def task(space: Workspace, terms: Terms) -> str:
    """The brief, and the rules that bind its author."""
    git, base = space.repository.git, space.run.base
    return render(
        "task.md",
        terms=terms,
        follow_up=space.run.order.follow_up,
        is_idea=space.run.order.role == "idea",
        ledger=shared.CAMPAIGN,
        worktree=space.worktree,
        is_confined=space.shell.policy.is_confined,
        docs=shared.index(terms.shared),
        tracked_docs=[name for name in terms.shared if git.resolve(f"{base}:{name}")],
        other_summary=summary.OTHER_FILE if git.resolve(f"{base}:{summary.FILE}") else None,
    )


class Agent(ExitStack):
    """Starts its program when that is needed. Closing ends it, and all that it started."""

    def __init__(
        self, space: Workspace, terms: Terms, user: Mapping[str, str], is_reviewer: bool = False
    ) -> None:
        """`user` holds the variables by which the agent's settings are found."""
        super().__init__()
        self._space, self._terms, self._user, self._is_reviewer = space, terms, user, is_reviewer
        self._staff = terms.reviewer if is_reviewer else terms.author
        self._backend: Backend | None = None
        self.budget = Budget(terms.limits, space.log.journal, space.repository)
        self._outage = Outage(space.repository, self._staff, space.log, terms.limits.outage_minutes)
        self.last_words = ""

    def take_turn(self) -> Halt | None:
        """Deliver the run's prompt and wait. None means that the agent stopped by itself."""
        log = self._space.log
        conversation, spending = log.run.conversation, log.run.spending
        if conversation.is_resume:
            spending = replace(spending, resumes=spending.resumes + 1)
        told = conversation.prompt or render("interrupted.md")
        log.record(
            spending, replace(conversation, prompt=told, is_resume=False, is_objection=False)
        )
        return self._see_through(self._go_on)

    def ask(self, prompt: str) -> Halt | None:
        """Put a question to a fresh session. Unless that is halted, `last_words` is its answer."""

        def begin(backend: Backend) -> str:
            backend.open_session(None)
            return prompt

        return self._see_through(begin)

    def _go_on(self, backend: Backend) -> str:
        """Open the run's conversation, and return the prompt for it."""
        log, told = self._space.log, self._space.run.conversation
        earlier = told.session if told.agent == self._staff.agent else None
        session, prompt = backend.open_session(earlier), told.prompt or render("outage.md")
        if told.session and session != told.session:
            prompt = render("taken-over.md", task=task(self._space, self._terms), pending=prompt)
        log.record(replace(told, session=session, agent=self._staff.agent, prompt=prompt))
        return prompt

    def _see_through(self, begin: Callable[[Backend], str]) -> Halt | None:
        """One turn, begun again after each outage for as long as the limit allows."""
        log, prices = self._space.log, self._terms.config.prices
        oversight = Oversight(log, self.budget, prices, self._outage, not self._is_reviewer)
        while not (halt := self._outage.wait()):
            try:
                backend = self._backend or self._start()
                prompt = begin(backend)
                supervision = Supervision(oversight, backend)
                halt, self.last_words = supervision.follow(prompt), supervision.turn.last_words
            except AgentError as error:
                halt = Halt("mishap", str(error))
                self.close()
            if self._backend and not self._backend.is_usable:
                self.close()
            if not halt or halt.kind != "outage":
                break
            self._outage.report(halt)
        if halt and halt.kind == "refused":
            model = self._staff.model or log.run.conversation.used_model or "The default model"
            raise SetupError(
                f"{model} cannot be used: {halt.reason}\nFix that, and run the same command "
                f"again. {driver_of(self._staff.agent).ADVICE}"
            )
        return halt

    def _start(self) -> Backend:
        space, terms, is_author = self._space, self._terms, not self._is_reviewer
        shared.link(space.worktree, terms.shared)
        shared.remember(space, terms.shared)
        self.callback(shared.review, space, terms.shared)
        self.callback(setattr, self, "_backend", None)
        space.log.say(f"Starting {self._staff.agent}")
        workdir = space.workdir(space.worktree)
        if self._is_reviewer:  # Nothing that the author left in its own home may sway it.
            workdir = replace(workdir, private=workdir.private.with_name("reviewer"))

        def enter(needs: Allowance) -> Entered:
            access = replace(
                needs,
                services=[*needs.services, *(self._cloud_services() if is_author else [])],
                variables={**needs.variables, BASE_VARIABLE: space.run.base},
                may_write=is_author,
                may_commit=False,
            )
            return self.enter_context(space.shell.enter(workdir, access))

        posting = Posting(
            staff=self._staff,
            is_reviewer=self._is_reviewer,
            orders=render("orders.md", task=task(space, terms)) if is_author else "",
            worktree=space.worktree,
            private=workdir.private,
            checkout=None if terms.is_rehearsal else space.repository.root,
            user=self._user,
            config=space.config,
            is_confined=space.shell.policy.is_confined,
            log=space.log,
            enter=enter,
        )
        self._backend = driver_of(self._staff.agent).start(posting, self)
        if not terms.config.prices:
            cost = max(space.run.spending.cost, self._backend.booked_cost())
            space.log.record(replace(space.run.spending, cost=cost))
        return self._backend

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
