"""The landing queue: one run at a time merges with the newest base, is checked, and lands."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from delegate.harness.gate import measure, predictions, screening, study, trial
from delegate.harness.gate.candidate import Candidate
from delegate.harness.gate.merge import merge
from delegate.harness.gate.rejection import Rejection
from delegate.harness.state import inbox
from delegate.harness.state.decisions import Allowed, NextStep, end, go
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace.space import Workspace

_UNHEARD = "A message sent with `delegate say` never reached the agent."


@contextmanager
def turn_in_queue(space: Workspace, terms: Terms) -> Iterator[int]:
    """Yields the landing lock."""

    # The GPU first: a study may hold it for hours, and the queue must not wait for that.
    gpu = measure.turn_on_gpu(space.log) if terms.brief.settings.metric else nullcontext()
    with gpu, space.log.holding(space.repository.landing_lock, "another run to land") as lock:
        yield lock


def admit(space: Workspace, terms: Terms, allowed: Allowed) -> NextStep:
    """Call it in the run's turn."""
    log, written = space.log, summary.read_summary(space.worktree)
    if written.status != "done" and not log.run.order.summary_only:
        raise Rejection(f"{summary.FILE} no longer says `Status: done`.")
    if remote := log.run.order.remote:
        space.repository.fetch(log.run.branch, remote)
    log.say(f"Building the commit on {log.run.branch}")
    merged = merge(space, terms.bounds)
    candidate = Candidate(space, terms, merged, written)
    claim = None if log.run.order.summary_only else terms.brief.settings.metric
    if log.run.order.role == "proposal":
        for path in terms.bounds.scope or []:
            predictions.require_only_additions(space.repository.git, merged, path)
    if claim and log.run.order.role == "idea":
        trial.require_confirmed(candidate, claim)
    elif claim:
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
