"""Keeping a campaign's ideas running, each in a process of its own, until a budget is spent."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from delegate.harness.campaigns import briefing, ideas, page
from delegate.harness.campaigns.aims import Aim
from delegate.harness.gate import writeup
from delegate.harness.orders import interventions
from delegate.harness.orders.forks import Fork
from delegate.harness.runner import HeldRun
from delegate.harness.state import inbox
from delegate.harness.state.ledger import CampaignLedger, EndedBy, Idea, editing, read_ledger
from delegate.harness.state.log import Viewer
from delegate.harness.state.run import Run
from delegate.runtime.errors import SetupError
from delegate.runtime.files import write_atomically

TICK_SECONDS = 5
ENTRY_SECONDS = 300
"""Each entry leaves a copy of the ledger in git, so the time between two is kept in a file."""
RESTARTS = 5
LEAST_ALLOWANCE = 0.005


class CampaignLoop:
    def __init__(self, leader: HeldRun, aim: Aim, jobs: int, viewer: Callable[[], Viewer]) -> None:
        self._leader, self._aim, self._jobs, self._viewer = leader, aim, jobs, viewer
        self._repository, self._name = leader.space.repository, str(leader.log.run.order.campaign)
        self._forks: dict[str, Fork] = {}
        self._shown: object = None
        self._restarts: Counter[str] = Counter()
        self._clock = leader.log.folder / "seconds"
        entered = read_ledger(self._repository, self._name).current.seconds
        spent = max(entered, float(self._clock.read_text()) if self._clock.exists() else 0)
        self._entered = time.monotonic()
        self._began = self._entered - spent

    def run(self) -> EndedBy:
        """Raises if a person is needed. The ideas under way then go on at the next start."""
        try:
            ledger = self.save()
            for idea in ledger.own_ideas:
                self._take_up(idea)
            while True:
                ledger = self.save(is_due=time.monotonic() - self._entered > ENTRY_SECONDS)
                ending = self._start_more(ledger)
                if self._forks and self._seconds_left(ledger) <= 0:
                    self._cut_short("The campaign's time was spent.")
                    return "hours"
                if ending and not self._forks:
                    return ending
                if ending or len(self._forks) >= self._jobs:
                    self._await_an_end()
        finally:
            self._stop_all()
            self.save()

    def save(self, is_due: bool = True) -> CampaignLedger:
        """Book the time and the cost, pass on messages, and bring the page up to date."""
        log, letters = self._leader.log, inbox.waiting(self._leader.log.folder)
        now, where = time.monotonic(), (self._repository, self._name)
        write_atomically(self._clock, str(now - self._began))
        self._entered = now if is_due else self._entered
        with editing(*where) if is_due or letters else nullcontext(read_ledger(*where)) as ledger:
            ledger.current.seconds = now - self._began
            ledger.messages += (log.secrets.hide(letter.read_text()) for letter in letters)
            for name in self._forks:
                idea, spent = ledger.idea(name), self._run_of(name).spending
                idea.cost, idea.cost_is_estimate = spent.cost, spent.is_estimate
        for letter in letters:
            for journal in filter(None, map(self._repository.latest, self._forks)):
                if journal.run.phase == "working":
                    inbox.post(journal.folder, letter.read_text())
            letter.unlink()
        own = ledger.own_ideas
        spent = replace(
            log.run.spending,
            cost=sum(each.cost for each in own),
            is_estimate=any(each.cost_is_estimate for each in own),
        )
        if spent != log.run.spending:
            log.record(spent)
        for name in self._forks:
            briefing.share(self._repository, ledger, name)
            idea = ledger.idea(name)
            idea.title = log.secrets.hide(briefing.title_so_far(self._repository, idea))
        if (rows := [(each.title, each.outcome) for each in own]) != self._shown:
            self._shown, text = rows, page.page_of(ledger, log.run, has_landed=False)
            write_atomically(writeup.open_path(self._leader.space), text)
        return ledger

    def _take_up(self, idea: Idea) -> None:
        """An idea that an earlier start left unsettled, or with its worktree."""
        journal = self._repository.latest(idea.name)
        if idea.outcome:
            if journal and not journal.run.is_over and idea.outcome != "waits for you":
                interventions.discard(self._repository, idea.name, self._viewer())
        elif journal is None:  # As in another clone.
            with editing(self._repository, self._name) as ledger:
                ledger.idea(idea.name).outcome = "cut short"
        elif self._has_ended(journal.run):
            self._settle(idea.name)
        else:
            self._fork(idea.name)

    def _has_ended(self, run: Run) -> bool:
        if run.outcome == "failed":
            return run.status.is_rejection
        return run.outcome not in (None, "stopped") and not ideas.needs_a_person(run)

    def _start_more(self, ledger: CampaignLedger) -> EndedBy | None:
        """Start one idea if there is room. Returns why none could start, budgets allowing."""
        campaign, own = ledger.current, ledger.own_ideas
        if len(self._forks) >= self._jobs:
            return None
        if len(own) >= (campaign.ideas or math.inf):
            return "ideas"
        if (seconds := self._seconds_left(ledger)) <= 0:
            return "hours"
        idea = Idea(
            name=f"{self._name}-idea-{len(ledger.ideas) + 1}", campaign=len(ledger.campaigns)
        )
        if campaign.cost is not None:
            # One that is under way may yet spend all that it was allowed.
            free = campaign.cost - sum(
                each.cost if each.outcome else max(each.cost, each.allowance or 0) for each in own
            )
            cheapest = min((each.cost for each in own if each.outcome and each.cost), default=0)
            if free < max(cheapest, LEAST_ALLOWANCE):
                return "cost"
            idea.allowance = min(
                free / (self._jobs - len(self._forks)), self._leader.terms.limits.cost
            )
        assigned = self._aim.next(self._leader, ledger, idea, seconds)
        if isinstance(assigned, str):
            return assigned
        ideas.begin(self._leader, ledger, assigned)
        self._leader.log.say(f"Starting {idea.name}")
        self._fork(idea.name)
        return None

    def _await_an_end(self) -> None:
        deadline = time.monotonic() + TICK_SECONDS
        while (
            all(fork.process.exitcode is None for fork in self._forks.values())
            and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        for name, fork in list(self._forks.items()):
            if fork.process.exitcode is None:
                continue
            del self._forks[name]
            run, error = self._run_of(name), fork.error()
            if fork.was_killed and self._restarts[name] < RESTARTS:
                self._restarts[name] += 1
                self._fork(name)
            elif error or ideas.needs_a_person(run) or run.outcome is None:
                raise SetupError(f"{name}: {error or run.status.reason or 'It crashed.'}")
            else:
                self._settle(name, "It was stopped by hand.")

    def _settle(self, name: str, cut_by: str = "") -> None:
        idea = ideas.settle(self._repository, self._name, name, self._viewer(), cut_by)
        self._leader.log.say(f"{name}, {idea.title}: {idea.outcome}")

    def _cut_short(self, reason: str) -> None:
        names = list(self._forks)
        self._stop_all()
        for name in names:
            self._settle(name, reason)

    def _stop_all(self) -> None:
        Fork.stop_all(self._forks.values())
        self._forks.clear()

    def _fork(self, name: str) -> None:
        self._forks[name] = Fork.of(lambda: ideas.carry_on(self._repository, name, self._viewer()))

    def _run_of(self, name: str) -> Run:
        return self._repository.find(name).run

    def _seconds_left(self, ledger: CampaignLedger) -> float:
        return 3600 * ledger.current.hours - ledger.current.seconds - self._aim.reserve(ledger)
