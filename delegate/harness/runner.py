"""A run from start to end. Each step does its work and then journals the step that follows."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from delegate.harness import (
    candidate,
    checks,
    landing,
    shared,
    snapshot,
    summary,
    worktree,
    writeup,
)
from delegate.harness.agent import Agent
from delegate.harness.checks import Rejection
from delegate.harness.decisions import after_turn, exhausted
from delegate.harness.job import Job
from delegate.harness.journal import Outcome, Phase
from delegate.runtime.errors import DelegateError, SetupError
from delegate.runtime.processes import end_processes_of
from delegate.runtime.templates import render


@dataclass(frozen=True)
class Allowed:
    agent: bool = True
    landing: bool = True


def advance(job: Job, allowed: Allowed) -> None:
    """Take steps until the run has an outcome."""
    try:
        recover(job)
        while job.run.outcome is None:
            _STEPS[job.run.phase](job, allowed)
    except KeyboardInterrupt:
        _end(job, "stopped", "It was stopped by hand.")
    except DelegateError as error:
        _end(job, "failed", str(error))
        raise
    finally:
        if job.run.outcome and not job.run.is_over:
            writeup.write_open(job)


def recover(job: Job) -> None:
    """Make good whatever a killed harness, or a person, left half done."""
    end_processes_of(job.run.owner)
    checks.remove_clean_checkout(job)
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
        job.warn("The worktree was removed, and is restored from the last backup of the work.")
        job.journal.record(phase="creating")


def _create(job: Job, _: Allowed) -> None:
    job.say(f"Making {job.repository.relative(job.worktree)} from {job.run.branch}")
    worktree.create(job)
    job.journal.record(phase="preparing", stale_summary=summary.stamp(job.worktree))


def _prepare(job: Job, _: Allowed) -> None:
    shared.link(job)
    if failure := checks.set_up(job, job.worktree):
        cure = "Correct `setup` in delegate.toml, and run the same command again."
        raise SetupError("\n".join(filter(None, [failure.reason, failure.evidence, cure])))
    snapshot.note_what_setup_made(job)
    task = render("task.md", job=job)
    job.journal.record(phase="working", prompt=job.run.prompt if job.run.session else task)


def _work(job: Job, allowed: Allowed) -> None:
    if not allowed.agent:
        return _end(job, "failed", job.run.sent_back or "The agent has not finished.")
    with Agent(job) as agent:
        while job.run.phase == "working" and job.run.outcome is None:
            _one_turn(job, agent)
    worktree.reconnect(job)
    if job.run.outcome:
        snapshot.back_up(job)
    return None


def _one_turn(job: Job, agent: Agent) -> None:
    if limit := exhausted(job.run, job.limits):
        value, why = getattr(job.limits, limit), job.run.sent_back if job.run.is_resume else ""
        spent = {"cost": job.run.cost, "minutes": job.run.seconds / 60}.get(limit, job.run.resumes)
        job.journal.record(raise_with=f"--{limit} {math.ceil(max(2 * spent, value + 1))}")
        return _end(job, "limit", f"The limit on {limit} ({value:g}) is reached. {why}".strip())
    halt = agent.take_turn()
    verdict = after_turn(halt, summary.read_summary(job.worktree, job.run.stale_summary))
    match verdict.next:
        case "check":
            job.journal.record(phase="checking", sent_back="")
        case "resume":
            prompt = render("mishap.md" if halt else "unfinished.md", reason=verdict.reason)
            _send_back(job, verdict.reason, job.run.prompt or prompt)
        case "refused":
            raise SetupError(
                f"{job.model or 'The default model'} cannot be used: {verdict.reason}\n"
                "Check the name with `opencode models` and the key with `opencode auth login`, "
                "then run the same command again."
            )
        case "limit":
            pass  # The next call finds it exhausted, and says so.
        case outcome:
            _end(job, outcome, verdict.reason)
    return None


def _check(job: Job, allowed: Allowed) -> None:
    def waiting() -> None:
        job.say("Waiting for another run to land")

    with job.repository.landing_lock.held(waiting=waiting) as lock:
        written = summary.read_summary(job.worktree)
        if written.status != "done" and not job.run.summary_only:
            return _reject(job, Rejection(f"{summary.FILE} no longer says `Status: done`."))
        job.say(f"Building the commit on {job.run.branch}")
        match built := candidate.build(job, written):
            case Rejection():
                _reject(job, built)
            case candidate.Conflict():
                # Ignored files, which no backup holds, where the base now has files of its own.
                new = job.repository.git.changed(job.ref("work"), built.tree, "--diff-filter=A")
                worktree.set_aside(job, [p for p in new if os.path.lexists(job.worktree / p)])
                _reject(job, built.rejection, phase="merging", merged=built.tree, base=built.tip)
            case candidate.Candidate():
                job.journal.record(
                    commit=built.commit, checked=built.digest, summary=built.summary_path
                )
                _land(job, allowed, lock)
    return None


def _land(job: Job, allowed: Allowed, lock: int) -> None:
    if not allowed.landing:
        return _end(job, "ready", "The checks pass, and landing was not asked for.")
    job.journal.record(phase="landing", landing_began=time.time())
    obstacle = "moved" if landing.base_has_moved(job) else landing.fast_forward(job, lock)
    job.journal.record(phase="checking" if obstacle else "clearing")
    if obstacle and landing.base_has_moved(job):
        job.say(f"{job.run.branch} moved during the checks, so they run again")
    elif obstacle:
        _end(job, "ready", obstacle)
    return None


def _merge(job: Job, _: Allowed) -> None:
    worktree.put_merge(job, str(job.run.merged))
    job.journal.record(phase="working", merged=None)


def _clear(job: Job, _: Allowed) -> None:
    worktree.clear(job)
    writeup.open_path(job).unlink(missing_ok=True)
    if landing.has_landed(job):
        _end(job, "landed", "")
    else:
        _end(job, "discarded", "")


def _reject(job: Job, rejection: Rejection, **changes: object) -> None:
    if job.run.summary_only or job.rehearsal:
        return _end(job, "failed", rejection.reason)
    prompt = render("rejected.md", rejection=rejection, base=changes.get("base", job.run.base))
    return _send_back(job, rejection.reason, prompt, **changes)


def _send_back(job: Job, reason: str, prompt: str, **changes: object) -> None:
    job.journal.record(
        **{"phase": "working", **changes}, prompt=prompt, is_resume=True, sent_back=reason
    )
    job.say(reason)


def _end(job: Job, outcome: Outcome, reason: str) -> None:
    if not job.run.is_over:
        job.journal.record(outcome=outcome, reason=reason)


_STEPS: dict[Phase, Callable[[Job, Allowed], None]] = {
    "creating": _create,
    "preparing": _prepare,
    "working": _work,
    "checking": _check,
    "merging": _merge,
    "landing": _check,  # It was cut short. Unless something changed, the checks are not repeated.
    "clearing": _clear,
}
