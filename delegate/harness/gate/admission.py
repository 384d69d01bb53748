"""The landing queue: one run at a time merges with the newest base, is checked, and lands."""

import os
import time
from contextlib import nullcontext

from delegate.harness.gate import candidate, landing, measure, study
from delegate.harness.gate.checks import Rejection
from delegate.harness.gate.merge import Conflict, merge
from delegate.harness.state import inbox
from delegate.harness.state.job import Job
from delegate.harness.terms import summary
from delegate.harness.workspace import worktree
from delegate.runtime.templates import render

# How much of it a person is shown. The agent and `delegate logs` get more.
EVIDENCE_LINES = 12
_UNHEARD = "A message sent with `delegate say` never reached the agent."


def admit(job: Job, may_land: bool, has_agent: bool) -> None:
    def waiting() -> None:
        job.say("Waiting for another run to land")

    # The GPU first: a study may hold it for hours, and the queue must not wait for that.
    gpu = measure.turn_on_gpu(job) if job.brief.terms.metric else nullcontext()
    with gpu, job.repository.landing_lock.held(waiting=waiting) as lock:
        written = summary.read_summary(job.worktree)
        if written.status != "done" and not job.run.summary_only:
            raise Rejection(f"{summary.FILE} no longer says `Status: done`.")
        job.say(f"Building the commit on {job.run.branch}")
        merged = merge(job)
        if (metric := job.brief.terms.metric) and not job.run.summary_only:
            measure.require_gain(job, metric, merged.tip, merged.tree)
        if study.is_due(job, merged.work):
            candidate.build_for_study(job, merged)
            studied = study.fingerprint(job, merged.work)
            return job.journal.record(phase="studying", studied=studied, verdicts=[])
        if not has_agent and inbox.waiting(job.folder) and _UNHEARD not in job.run.warnings:
            job.warn(_UNHEARD)
        candidate.build(job, merged, written)
        if has_agent and inbox.waiting(job.folder):
            return job.journal.record(phase="working")  # A person has more to say first.
        if not may_land:
            return job.end("ready", "The checks pass, and landing was not asked for.")
        return _land(job, lock)


def reject(job: Job, rejection: Rejection) -> None:
    """Send the work back to the agent, with the evidence."""
    told = "\n".join([rejection.reason, *rejection.evidence.splitlines()[-EVIDENCE_LINES:]])
    if job.run.summary_only or job.rehearsal:
        return job.end("failed", told)
    changes = {}
    if isinstance(rejection, Conflict):
        merged = rejection.merged
        # Ignored files, which no backup holds, where the base now has files of its own.
        added = job.repository.git.changed(merged.work, merged.tree, "--diff-filter=A")
        worktree.set_aside(job, [path for path in added if os.path.lexists(job.worktree / path)])
        changes = {"phase": "merging", "merged": merged.tree, "base": merged.tip}
    prompt = render("rejected.md", rejection=rejection, base=changes.get("base", job.run.base))
    return job.send_back(told, prompt, **changes)


def _land(job: Job, lock: int) -> None:
    job.journal.record(phase="landing", landing_began=time.time())
    obstacle = None if landing.base_has_moved(job) else landing.fast_forward(job, lock)
    if landing.has_landed(job):
        return job.journal.record(phase="clearing")
    job.journal.record(phase="checking")
    if obstacle and not landing.base_has_moved(job):
        return job.end("ready", obstacle)
    return job.say(f"{job.run.branch} moved during the checks, so they run again")
