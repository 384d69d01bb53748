"""A run from start to end. Each step does its work and then journals the step that follows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from delegate.harness import notify
from delegate.harness.agents import review
from delegate.harness.agents.agent import Agent
from delegate.harness.gate import admission, checks, landing, study, writeup
from delegate.harness.gate.checks import Rejection
from delegate.harness.state import inbox
from delegate.harness.state.decisions import after_turn, exhausted
from delegate.harness.state.job import Job
from delegate.harness.state.journal import Phase
from delegate.harness.terms import summary
from delegate.harness.workspace import shared, snapshot, worktree
from delegate.runtime.errors import DelegateError, SetupError
from delegate.runtime.processes import end_processes_of
from delegate.runtime.templates import render

_UNPRICED = "opencode has no price for this model, so the limit on cost does not bind."


@dataclass(frozen=True)
class Allowed:
    agent: bool = True
    landing: bool = True


def advance(job: Job, allowed: Allowed) -> None:
    """Take steps until the run has an outcome."""
    try:
        recover(job)
        while job.run.outcome is None:
            try:
                _STEPS[job.run.phase](job, allowed)
            except Rejection as rejection:
                admission.reject(job, rejection)
    except KeyboardInterrupt:
        if job.run.phase in ("landing", "clearing") and landing.has_landed(job):
            _clear(job, allowed)
        job.end("stopped", "It was stopped by hand.")
    except DelegateError as error:
        error.args = (job.secrets.hide(str(error)),)
        job.end("failed", str(error))
        raise
    finally:
        checks.remove_clean_checkouts(job)
        if job.run.outcome and not job.run.is_over:
            writeup.write_open(job)
        notify.tell(job)


def recover(job: Job) -> None:
    """Make good whatever a killed harness, or a person, left half done."""
    end_processes_of(job.run.owner)
    checks.remove_clean_checkouts(job)
    shared.review(job)
    if job.run.phase == "landing":
        with job.repository.landing_lock.held():
            landing.recover(job)
    if job.run.phase != "clearing" and landing.has_landed(job):
        job.journal.record(phase="clearing")
    if job.run.phase in ("creating", "clearing"):
        return
    if job.worktree.exists():
        worktree.reconnect(job)
    else:
        job.warn("The worktree was removed. It is made again, with the work of any backup.")
        job.journal.record(phase="creating")


def _create(job: Job, _: Allowed) -> None:
    if job.spent_by_batch() >= (job.limits.total_cost or math.inf):
        return job.end_at_limit()
    job.say(f"Making {job.repository.relative(job.worktree)} from {job.run.branch}")
    worktree.create(job)
    return job.journal.record(phase="preparing", stale_summary=summary.stamp(job.worktree))


def _prepare(job: Job, _: Allowed) -> None:
    if job.run.session is None and job.repository.tip(job.run.branch) != job.run.base:
        return _start_afresh(job)  # What set-up lacked may have been committed since.
    shared.link(job)
    try:
        checks.set_up(job, job.worktree)
    except Rejection as failure:
        cure = "Correct `setup` in delegate.toml, and run the same command again."
        raise failure.as_error(cure) from failure
    snapshot.note_what_setup_made(job)
    task = render("task.md", job=job)
    return job.journal.record(phase="working", prompt=job.run.prompt if job.run.session else task)


def _start_afresh(job: Job) -> None:
    worktree.clear(job)
    git = job.repository.git
    git("update-ref", job.ref("before-restart"), job.ref("work"))
    for purpose in ("work", "setup"):
        git("update-ref", "-d", job.ref(purpose))
    job.journal.record(phase="creating", base=job.repository.tip(job.run.branch))


def _work(job: Job, allowed: Allowed) -> None:
    if not allowed.agent:
        return job.end("failed", job.run.sent_back or "The agent has not finished.")
    with Agent(job) as agent:
        while job.run.phase == "working" and job.run.outcome is None:
            _one_turn(job, agent)
    worktree.reconnect(job)
    if job.run.outcome:
        snapshot.back_up(job)
    return None


def _one_turn(job: Job, agent: Agent) -> None:
    if exhausted(job.run, job.limits, job.spent_by_batch()):
        return job.end_at_limit()
    before = summary.stamp(job.worktree)
    halt = agent.take_turn()
    if halt and halt.kind == "trailed off":
        # It may have stopped in mid-work, so a summary from an earlier turn proves nothing.
        job.journal.record(stale_summary=before)
        halt = None
    if job.run.tokens and not job.run.cost and _UNPRICED not in job.run.warnings:
        job.warn(_UNPRICED)
    if halt is None and inbox.waiting(job.folder):
        return None
    verdict = after_turn(halt, summary.read_summary(job.worktree, job.run.stale_summary))
    match verdict.next:
        case "check":
            job.journal.record(phase="checking", sent_back="")
        case "resume":
            prompt = render("mishap.md" if halt else "unfinished.md", reason=verdict.reason)
            job.send_back(verdict.reason, job.run.prompt or prompt)
        case "refused":
            model = job.model or job.run.used_model or "The default model"
            raise SetupError(
                f"{model} cannot be used: {verdict.reason}\n"
                "Put that right, and run the same command again. `opencode models` lists names, "
                "and `opencode auth login` sets a key."
            )
        case "limit":
            job.end_at_limit()
        case outcome:
            job.end(outcome, verdict.reason)
    return None


def _check(job: Job, allowed: Allowed) -> None:
    if allowed.agent and review.is_due(job):
        job.journal.record(phase="reviewing")
    else:
        admission.admit(job, allowed.landing, allowed.agent)


def _review(job: Job, _: Allowed) -> None:
    review.carry_out(job)


def _study(job: Job, allowed: Allowed) -> None:
    study.carry_out(job)
    if not allowed.agent:
        job.journal.record(phase="checking", stale_summary="")


def _merge(job: Job, _: Allowed) -> None:
    worktree.put_merge(job, str(job.run.merged))
    job.journal.record(phase="working", merged=None)


def _clear(job: Job, _: Allowed) -> None:
    worktree.clear(job)
    writeup.open_path(job).unlink(missing_ok=True)
    job.end("landed" if job.run.commit else "discarded", "")


_STEPS: dict[Phase, Callable[[Job, Allowed], None]] = {
    "creating": _create,
    "preparing": _prepare,
    "working": _work,
    "reviewing": _review,
    "checking": _check,
    "studying": _study,
    "merging": _merge,
    "landing": _check,  # It was cut short. Unless something changed, the checks are not repeated.
    "clearing": _clear,
}
