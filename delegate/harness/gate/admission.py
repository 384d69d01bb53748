"""The landing queue: one run at a time merges with the newest base, is checked, and lands."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from delegate.harness.gate import measure, screening, study
from delegate.harness.gate.candidate import Candidate
from delegate.harness.gate.merge import Conflict, merge
from delegate.harness.gate.rejection import Rejection
from delegate.harness.state import inbox
from delegate.harness.state.decisions import Allowed, NextStep, end, go, resume
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import worktree
from delegate.harness.workspace.space import Workspace
from delegate.runtime.templates import render

# How much of it a person is shown. The agent and `delegate logs` get more.
EVIDENCE_LINES = 12
_UNHEARD = "A message sent with `delegate say` never reached the agent."


@contextmanager
def turn_in_queue(space: Workspace, terms: Terms) -> Iterator[int]:
    """Yields the landing lock."""

    def waiting() -> None:
        space.log.say("Waiting for another run to land")

    # The GPU first: a study may hold it for hours, and the queue must not wait for that.
    gpu = measure.turn_on_gpu(space.log) if terms.brief.settings.metric else nullcontext()
    with gpu, space.repository.landing_lock.held(waiting=waiting) as lock:
        yield lock


def admit(space: Workspace, terms: Terms, allowed: Allowed) -> NextStep:
    """Call it in the run's turn."""
    log, written = space.log, summary.read_summary(space.worktree)
    if written.status != "done" and not log.run.order.summary_only:
        raise Rejection(f"{summary.FILE} no longer says `Status: done`.")
    log.say(f"Building the commit on {log.run.branch}")
    merged = merge(space, terms.bounds)
    candidate = Candidate(space, terms, merged, written)
    if (claim := terms.brief.settings.metric) and not log.run.order.summary_only:
        meter = measure.Meter(candidate.checker, terms, claim, merged.tip)
        meter.require_gain(
            merged.tree, candidate.unsteered, lambda: screening.screen(candidate, meter.base)
        )
    if (name := terms.brief.settings.study) and study.is_due(space, name, merged.work):
        candidate.build_for_study()
        fingerprint = study.fingerprint(space.repository.git, name, merged.work)
        return go("studying", replace(log.run.study, fingerprint=fingerprint, verdicts=[]))
    if not allowed.agent and inbox.waiting(log.folder):
        log.warn(_UNHEARD)
    candidate.build()
    if allowed.agent and inbox.waiting(log.folder):
        return go("working")  # A person has more to say first.
    if log.run.landing.doubts and not allowed.doubts:
        return end(
            "ready", "\n".join(["The work waits for you to read it.", *log.run.landing.doubts])
        )
    if not allowed.landing:
        return end("ready", "The checks pass, and landing was not asked for.")
    return go("landing", replace(log.run.landing, began=time.time()))


def reject(space: Workspace, rejection: Rejection, is_rehearsal: bool) -> NextStep:
    """Send the work back to the agent, with the evidence."""
    told = "\n".join([rejection.reason, *rejection.evidence.splitlines()[-EVIDENCE_LINES:]])
    if space.run.order.summary_only or is_rehearsal:
        return end("failed", told)
    space.log.say(told)
    if not isinstance(rejection, Conflict):
        prompt = render(rejection.template, rejection=rejection, base=space.run.base)
        return resume(space.run, told, prompt)
    merged = rejection.merged
    # Ignored files, which no backup holds, where the base now has files of its own.
    added = space.repository.git.changed(merged.work, merged.tree, "--diff-filter=A")
    worktree.set_aside(space, [path for path in added if os.path.lexists(space.worktree / path)])
    prompt = render(rejection.template, rejection=rejection, base=merged.tip)
    files = replace(space.run.files, base=merged.tip, merged=merged.tree)
    return resume(space.run, told, prompt, "merging", files)
