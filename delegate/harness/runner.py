"""A run from start to end. Each step does its work, and returns what comes next."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from delegate.harness import notify
from delegate.harness.agents import review
from delegate.harness.agents.agent import Agent
from delegate.harness.gate import admission, checks, landing, study, writeup
from delegate.harness.gate.checks import Checker
from delegate.harness.gate.rejection import Rejection
from delegate.harness.state import inbox
from delegate.harness.state.budget import Budget
from delegate.harness.state.decisions import Allowed, Next, after_turn, end, end_at, go, resume
from delegate.harness.state.journal import Phase
from delegate.harness.state.log import Log
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import boundary, shared, snapshot, worktree
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import DelegateError, SetupError
from delegate.runtime.processes import end_processes_of
from delegate.runtime.templates import render

_UNPRICED = "opencode has no price for this model, so the limit on cost does not bind."

FOLLOWS: dict[Phase, tuple[Phase, ...]] = {
    "creating": ("preparing",),
    "preparing": ("working", "creating"),
    "working": ("working", "checking"),
    "reviewing": ("checking", "working"),
    "checking": ("landing", "reviewing", "studying", "merging", "working"),
    "studying": ("working", "checking"),
    "merging": ("working",),
    # One that was cut short takes its turn in the queue again.
    "landing": ("clearing", "checking", "landing", "reviewing", "studying", "merging", "working"),
    "clearing": (),
}


@dataclass(frozen=True)
class HeldRun:
    """The parts of a run, in the process that holds its lock."""

    terms: Terms
    space: Workspace
    user: Mapping[str, str]
    """The variables by which opencode's settings are found."""

    @property
    def log(self) -> Log:
        return self.space.log

    @property
    def checker(self) -> Checker:
        return Checker(self.space, self.terms.limits.minutes)


def advance(held: HeldRun, allowed: Allowed) -> None:
    """Take steps until the run has an outcome."""
    space, log = held.space, held.log
    try:
        recover(held)
        while log.run.outcome is None:
            try:
                _take(log, _STEPS[log.run.phase](held, allowed))
            except Rejection as rejection:
                _take(log, admission.reject(space, rejection, held.terms.is_rehearsal))
    except KeyboardInterrupt:
        if log.run.phase in ("landing", "clearing") and landing.has_landed(space):
            _take(log, _clear(held, allowed))
        _take(log, end("stopped", "It was stopped by hand."))
    except DelegateError as error:
        error.args = (log.secrets.hide(str(error)),)
        _take(log, end("failed", str(error)))
        raise
    finally:
        checks.remove_clean_checkouts(space)
        if log.run.outcome and not log.run.is_over:
            writeup.write_open(space, held.terms)
        if not held.terms.is_rehearsal:
            notify.tell(log, held.terms.config.notify, space.repository.root)


def recover(held: HeldRun) -> None:
    """Make good whatever a killed harness, or a person, left half done."""
    space, log = held.space, held.log
    end_processes_of(log.run.owner)
    checks.remove_clean_checkouts(space)
    shared.review(space, held.terms.shared)
    if log.run.phase == "landing":
        with space.repository.landing_lock.held():
            landing.recover(space)
    if log.run.phase != "clearing" and landing.has_landed(space):
        log.record(phase="clearing")
    if log.run.phase == "clearing":
        return
    log.note_confinement(boundary.describe(space.config, space.shell.policy.is_confined))
    if log.run.phase == "creating":
        return
    if space.worktree.exists():
        worktree.reconnect(space)
    else:
        log.warn("The worktree was removed. It is made again, with the work of any backup.")
        log.record(phase="creating")


def _take(log: Log, step: Next) -> None:
    if log.run.is_over:
        return
    assert step.phase is None or step.phase in FOLLOWS[log.run.phase], (log.run.phase, step.phase)
    log.record(phase=step.phase or log.run.phase, outcome=step.outcome, **step.changes)


def _create(held: HeldRun, _: Allowed) -> Next:
    space, budget = held.space, Budget(held.terms.limits, held.log.journal, held.space.repository)
    if budget.spent_by_batch() >= (budget.limits.total_cost or math.inf) and (
        limit := budget.exhausted()
    ):
        return end_at(limit, space.run)
    held.log.say(f"Making {space.repository.relative(space.worktree)} from {space.run.branch}")
    worktree.create(space)
    return go("preparing", stale_summary=summary.stamp(space.worktree))


def _prepare(held: HeldRun, _: Allowed) -> Next:
    space, terms = held.space, held.terms
    if space.run.session is None and space.repository.tip(space.run.branch) != space.run.base:
        return _start_afresh(space)  # What set-up lacked may have been committed since.
    shared.link(space.worktree, terms.shared)
    is_confined = space.shell.policy.is_confined
    try:
        held.checker.set_up(space.worktree)
    except Rejection as failure:
        cure = "Correct `setup` in delegate.toml, and run the same command again."
        raise failure.as_error(cure) from failure
    snapshot.note_what_setup_made(space)
    task = render("task.md", terms=terms, worktree=space.worktree, is_confined=is_confined)
    return go("working", prompt=space.run.prompt if space.run.session else task)


def _start_afresh(space: Workspace) -> Next:
    worktree.clear(space)
    git, run = space.repository.git, space.run
    git("update-ref", run.ref("before-restart"), run.ref("work"))
    for purpose in ("work", "setup"):
        git("update-ref", "-d", run.ref(purpose))
    return go("creating", base=space.repository.tip(run.branch))


def _work(held: HeldRun, allowed: Allowed) -> Next:
    space = held.space
    if not allowed.agent:
        return end("failed", space.run.sent_back or "The agent has not finished.")
    if worktree.drop_unconfined_installs(space):
        with suppress(Rejection):  # The agent may be halfway through changing what it calls.
            held.checker.set_up(space.worktree)
    with Agent(space, held.terms, held.user) as agent:
        while (step := _one_turn(held, agent)).phase == "working":
            _take(held.log, step)
    worktree.reconnect(space)
    if step.outcome:
        snapshot.back_up(space)
    return step


def _one_turn(held: HeldRun, agent: Agent) -> Next:
    log, folder = held.log, held.space.worktree
    if limit := agent.budget.exhausted():
        return end_at(limit, log.run)
    before = summary.stamp(folder)
    halt = agent.take_turn()
    if halt and halt.kind == "trailed off":
        # It may have stopped in mid-work, so a summary from an earlier turn proves nothing.
        log.record(stale_summary=before)
        halt = None
    if log.run.tokens and not log.run.cost:
        log.warn(_UNPRICED)
    if halt is None and inbox.waiting(log.folder):
        return go("working")
    step = after_turn(halt, summary.read_summary(folder, log.run.stale_summary))
    match step.next:
        case "check":
            return go("checking", sent_back="")
        case "resume":
            log.say(step.reason)
            prompt = render("mishap.md" if halt else "unfinished.md", reason=step.reason)
            return resume(step.reason, log.run.prompt or prompt)
        case "refused":
            model = held.terms.model or log.run.used_model or "The default model"
            raise SetupError(
                f"{model} cannot be used: {step.reason}\n"
                "Put that right, and run the same command again. `opencode models` lists names, "
                "and `opencode auth login` sets a key."
            )
        case "limit":
            return go("working")  # The next turn finds the limit spent.
        case outcome:
            return end(outcome, step.reason)


def _check(held: HeldRun, allowed: Allowed) -> Next:
    if allowed.agent and review.is_due(held.space, held.terms.brief):
        return go("reviewing")
    with admission.turn_in_queue(held.space, held.terms) as lock:
        step = admission.admit(held.space, held.terms, allowed)
        if step.phase != "landing":
            return step
        _take(held.log, step)
        return landing.land(held.space, lock)


def _review(held: HeldRun, _: Allowed) -> Next:
    reviewer = Agent(held.space, held.terms, held.user, is_reviewer=True)
    return review.carry_out(held.space, held.terms.brief, reviewer)


def _study(held: HeldRun, allowed: Allowed) -> Next:
    step = study.carry_out(held.checker, str(held.terms.brief.settings.study))
    if allowed.agent:
        return step
    return replace(step, phase="checking", changes=step.changes | {"stale_summary": ""})


def _merge(held: HeldRun, _: Allowed) -> Next:
    worktree.put_merge(held.space, str(held.log.run.merged))
    return go("working", merged=None)


def _clear(held: HeldRun, _: Allowed) -> Next:
    worktree.clear(held.space)
    writeup.open_path(held.space).unlink(missing_ok=True)
    return end("landed" if held.log.run.commit else "discarded", "")


_STEPS: dict[Phase, Callable[[HeldRun, Allowed], Next]] = {
    "creating": _create,
    "preparing": _prepare,
    "working": _work,
    "reviewing": _review,
    "checking": _check,
    "studying": _study,
    "merging": _merge,
    "landing": _check,  # Unless something changed, the checks are not repeated.
    "clearing": _clear,
}
