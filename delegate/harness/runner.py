"""A run's whole life. Each step does its work and returns what comes next, which `take` records.

A step can be repeated, so a run that was killed goes on from the phase in its journal.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from delegate.harness import notify
from delegate.harness.agents import author, review
from delegate.harness.agents.agent import Agent, task
from delegate.harness.gate import admission, checks, landing, proposing, setbacks, study, writeup
from delegate.harness.gate.checks import Checker
from delegate.harness.gate.rejection import Rejection
from delegate.harness.isolation.secrecy import text_of
from delegate.harness.state import merges, reserve
from delegate.harness.state.budget import Budget
from delegate.harness.state.decisions import Allowed, NextStep, end, end_at, go
from delegate.harness.state.journal import EARLIER
from delegate.harness.state.log import Log
from delegate.harness.state.run import Phase, Run, RunPart, Status, WorkingFiles
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import boundary, shared, snapshot, worktree
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import DelegateError, DiskFullError, SetupError
from delegate.runtime.processes import end_processes_of
from delegate.runtime.templates import render

# What may follow what. A phase may also repeat. From any phase but the last, a run may go back to
# `creating`, if its worktree was removed, or on to `clearing`, if it is discarded or has landed.
FOLLOWS: dict[Phase, set[Phase]] = {
    "creating": {"preparing", "leading"},
    "leading": {"landing"},  # A campaign, whose steps are in `campaigns/`.
    "preparing": {"working", "checking"},
    "working": {"checking", "merging"},
    "checking": {"landing", "reviewing", "studying", "merging", "working"},
    "reviewing": {"checking", "working"},
    "studying": {"checking", "working"},
    "merging": {"working", "checking"},
    # A landing that was cut short takes its turn in the queue again, as `checking` does.
    "landing": {"leading", "checking", "reviewing", "studying", "merging", "working"},
    "clearing": set(),
}


@dataclass(frozen=True)
class HeldRun:
    """The parts of a run, in the process that holds its lock."""

    terms: Terms
    space: Workspace
    user: Mapping[str, str]
    """The variables by which an agent's settings are found."""

    @property
    def log(self) -> Log:
        return self.space.log

    @property
    def checker(self) -> Checker:
        return Checker(self.space, self.terms.limits.check_minutes)


def advance(held: HeldRun, allowed: Allowed) -> None:
    """Take steps until the run has an outcome."""
    space, log = held.space, held.log
    try:
        take(log, _recover(held))
        if allowed.agent and log.run.phase == "working":
            take(log, setbacks.with_newest_base(space, go("working")))
        while log.run.outcome is None:
            take(log, _step(held, allowed))
    except KeyboardInterrupt:
        if log.run.phase in ("landing", "clearing") and landing.has_landed(space):
            take(log, _clear(held, allowed))
        take(log, end("stopped", "It was stopped by hand."))
    except (DelegateError, OSError) as error:
        said = log.secrets.hide(str(error))
        reserve.release_if_needed(space.repository)
        take(log, end("failed", said))
        raise (type(error) if isinstance(error, DelegateError) else SetupError)(said) from error
    finally:
        checks.remove_clean_checkouts(space)
        if log.run.outcome and not log.run.is_over and log.run.order.role != "leader":
            with suppress(DiskFullError):  # The journal says how it ended.
                writeup.write_open(space, held.terms)
        if not held.terms.is_rehearsal:
            notify.tell(log, held.terms.config.notify, space.repository.root)


def _step(held: HeldRun, allowed: Allowed) -> NextStep:
    try:
        if _has_lost_worktree(held):
            return go("creating")
        return _STEPS[held.log.run.phase](held, allowed)
    except (Rejection, DelegateError, OSError) as failure:
        if _has_lost_worktree(held):
            return go("creating")
        if not isinstance(failure, Rejection):
            raise
        return setbacks.after(held.space, held.terms, failure, allowed.agent)


def _has_lost_worktree(held: HeldRun) -> bool:
    """As by `git clean -ffdx`."""
    is_lost = (
        held.log.run.phase not in ("creating", "clearing") and not held.space.worktree.exists()
    )
    if is_lost:
        held.log.warn("The worktree was removed. It is made again, with the work of any backup.")
    return is_lost


def take(log: Log, step: NextStep) -> None:
    """The only writer of a run's phase and outcome."""
    run = log.run
    if run.is_over:
        return
    phase = step.phase or run.phase
    assert may_follow(run.phase, phase), f"{phase} may not follow {run.phase}"
    status = Status(phase, step.outcome, step.reason, step.raise_with, step.is_rejection)
    if step.parts or status != run.status:
        log.record_status(status, *step.parts)


def may_follow(old: Phase, new: Phase) -> bool:
    if new in ("creating", "clearing") and old != "clearing":
        return True
    return new == old or new in FOLLOWS[old]


# The steps.


def _create(held: HeldRun, _: Allowed) -> NextStep:
    space, budget = held.space, Budget(held.terms.limits, held.log.journal, held.space.repository)
    is_batch_spent = budget.spent_by_batch() >= (budget.limits.total_cost or math.inf)
    if is_batch_spent and (limit := budget.exhausted()):
        return end_at(limit, space.run)
    held.log.say(f"Making {space.repository.relative(space.worktree)} from {space.run.branch}")
    base = worktree.create(space)
    is_restored = space.repository.git.resolve(space.run.ref("work"))
    stale = space.run.files.stale_summary if is_restored else summary.stamp(space.worktree)
    return go("preparing", WorkingFiles(base, stale_summary=stale))


def _prepare(held: HeldRun, allowed: Allowed) -> NextStep:
    space, terms = held.space, held.terms
    conversation, tip = space.run.conversation, space.repository.tip_of(space.run)
    is_restored = space.repository.git.resolve(space.run.ref("work"))
    if conversation.session is None and not is_restored and tip != space.run.base:
        worktree.start_afresh(space)  # Setup may have failed for a file that is now committed.
        return go("creating", WorkingFiles(tip))
    shared.link(space.worktree, terms.shared)
    try:
        held.checker.set_up(space.worktree)
    except Rejection as failure:
        cure = "Correct `setup` in delegate.toml, and run the same command again."
        raise failure.as_error(cure) from failure
    worktree.note_what_setup_made(space)
    is_done = summary.read_summary(space.worktree, space.run.files.stale_summary).status == "done"
    if is_restored and is_done and not (allowed.agent and conversation.prompt):
        return go("checking")
    if conversation.session:
        return go(
            "working",
            replace(conversation, prompt=render("restored.md", pending=conversation.prompt)),
        )
    return go(
        "working",
        replace(conversation, prompt=task(space, terms) + text_of(held.log.folder / EARLIER)),
    )


def _work(held: HeldRun, allowed: Allowed) -> NextStep:
    space = held.space
    if not allowed.agent:
        return end("failed", space.run.conversation.sent_back or "The agent has not finished.")
    if worktree.drop_unconfined_installs(space):
        with suppress(Rejection):  # The agent may be halfway through changing what it calls.
            held.checker.set_up(space.worktree)
    with Agent(space, held.terms, held.user) as agent:
        while True:
            step = author.one_turn(space, held.terms, agent)
            if not space.worktree.exists():
                return go("working")
            worktree.reconnect(space)
            snapshot.back_up(space)
            if step.phase != "working":
                return step
            take(held.log, step)


def _check(held: HeldRun, allowed: Allowed) -> NextStep:
    if allowed.agent and review.is_due(held.space, held.terms.brief):
        return go("reviewing")
    with admission.turn_in_queue(held.space, held.terms) as lock:
        step = admission.admit(held.space, held.terms, allowed)
        if step.phase == "landing" and held.log.run.order.remote:
            step = proposing.propose(held.space)
        elif step.phase == "landing":
            take(held.log, step)
            step = landing.land(held.space, lock)
    if step.outcome in ("ready", "proposed"):
        proposing.put_on_branch(held.space)
    return step


def _review(held: HeldRun, _: Allowed) -> NextStep:
    reviewer = Agent(held.space, held.terms, held.user, is_reviewer=True)
    return review.carry_out(held.space, held.terms.brief, reviewer)


def _study(held: HeldRun, allowed: Allowed) -> NextStep:
    progress, report = study.carry_out(
        held.checker, str(held.terms.brief.settings.study), held.terms.limits.study_minutes
    )
    if not (allowed.agent and report):
        return go("checking", progress)
    told = replace(held.log.run.conversation, prompt=report)
    return go("working", progress, told, held.space.with_stale_summary())


def _merge(held: HeldRun, _: Allowed) -> NextStep:
    files = held.log.run.files
    worktree.put_merge(held.space, str(files.merged))
    return go("working", replace(files, merged=None))


def _clear(held: HeldRun, _: Allowed) -> NextStep:
    worktree.clear(held.space)
    writeup.open_path(held.space).unlink(missing_ok=True)
    if not held.log.run.proposal.merged_as:  # Else the user may have yet to pull it.
        held.space.repository.exclude(writeup.brief_path(held.log.run), False)
    return end("landed" if held.log.run.landing.commit else "discarded", "")


_STEPS: dict[Phase, Callable[[HeldRun, Allowed], NextStep]] = {
    "creating": _create,
    "preparing": _prepare,
    "working": _work,
    "checking": _check,
    "reviewing": _review,
    "studying": _study,
    "merging": _merge,
    "landing": _check,  # Unless something changed, the checks are not repeated.
    "clearing": _clear,
}


def _recover(held: HeldRun) -> NextStep:
    """Repair whatever a killed harness, or a person, left half done."""
    space, log, phase = held.space, held.log, held.log.run.phase
    end_processes_of(log.run.owner)
    log.stop_waiting()
    checks.remove_clean_checkouts(space)
    shared.review(space, held.terms.shared)
    if phase == "landing":
        with space.repository.landing_lock.held():
            landing.recover(space)
    is_as_checked = phase in ("checking", "landing")
    if phase == "clearing" or (is_as_checked and landing.has_landed(space)):
        return go("clearing")
    log.note_confinement(boundary.describe(space.config, space.shell.policy.is_confined))
    if phase == "creating" or _has_lost_worktree(held):
        return go("creating")
    worktree.reconnect(space)
    return go(phase)


# What a person's commands do to a run that nobody holds.


def reopen(held: HeldRun, new_body: str | None = None, has_message: bool = False) -> None:
    """For `run` and `say`. `new_body` is the brief's text, if that has changed."""
    run, parts = held.log.run, list[RunPart]()
    is_revised = new_body is not None and run.phase in (*_WITH_WORK, "merging")
    has_failed_summary = run.order.summary_only and run.outcome == "failed"
    if is_revised:
        pending = run.conversation.prompt or render("interrupted.md")
        told = replace(
            run.conversation, prompt=render("revised.md", pending=pending, body=new_body)
        )
        parts += [told, replace(run.review, approved=None)]
    if is_revised or (run.outcome in ("partial", "blocked") and run.phase == "working"):
        parts.append(held.space.with_stale_summary())
    if has_failed_summary and not landing.has_landed(held.space):
        parts.append(replace(run.order, summary_only=False))
    # A study that was begun is finished first, and the message then comes with its report.
    needs_agent = is_revised or has_failed_summary or (has_message and run.phase != "studying")
    take(held.log, go("working" if needs_agent and run.phase in _WITH_WORK else run.phase, *parts))


def close_if_merged(held: HeldRun) -> None:
    """For work that someone else has put on the base."""
    run = held.log.run
    if not (merged := merges.as_merged(held.space.repository, run)):
        return
    if run.outcome not in ("ready", "proposed") or merged.landing != run.landing:
        held.log.warn(
            f"What was done after the last push has not landed. `{run.ref('work')}` has it."
        )
    proposing.point_to_edits_of_brief(held.space, held.terms.brief.text)
    take(held.log, go("clearing", merged.landing, merged.proposal))
    advance(held, Allowed(agent=False))


def land_by_hand(held: HeldRun, summary_only: bool, accepts_doubts: bool) -> None:
    run = held.log.run
    if run.phase in ("landing", "clearing"):
        take(held.log, go(run.phase))
    else:
        if run.phase == "merging" and held.space.worktree.exists():
            take(held.log, _merge(held, Allowed()))
        take(held.log, go("checking", replace(run.order, summary_only=summary_only)))
    advance(held, Allowed(agent=False, doubts=accepts_doubts))


def discard(held: HeldRun) -> None:
    log = held.log
    if log.run.phase == "landing" or held.space.worktree.exists():
        take(log, _recover(held))  # It may turn out to have landed.
    if log.run.phase == "clearing":
        take(log, go("clearing"))
    else:
        take(log, go("clearing", replace(log.run.landing, commit=None, checked=None)))
    advance(held, Allowed(agent=False, landing=False))


def is_being_discarded(run: Run) -> bool:
    return run.phase == "clearing" and run.landing.commit is None


# The phases in which the worktree holds the agent's work, so that it can go back to it at once.
_WITH_WORK: tuple[Phase, ...] = ("working", "checking", "reviewing", "studying")
