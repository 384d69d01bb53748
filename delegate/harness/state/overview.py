"""A run as others see it: its state, its summary, what to do next, and how to stop it."""

import os
import shlex
import signal
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from delegate.harness.state import merges, waitlist
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import OPEN_SUMMARIES, WORKTREES, Repository
from delegate.harness.state.run import Run
from delegate.runtime.errors import BusyError
from delegate.runtime.locks import Lock

STOP_SECONDS = 120


def describe(repository: Repository, journal: Journal) -> dict[str, Any]:
    """What `--json` prints of a run."""
    run = merges.as_merged(repository, journal.run) or journal.run
    repository = repository.of(run)
    pid = None if run.outcome else repository.run_lock(run.name).holder()
    state: str = run.outcome or (run.phase if pid else "interrupted")
    is_waiting = bool(pid and run.wait.reason)
    state = "waiting" if is_waiting else state
    elapsed = run.elapsed + (max(time.time() - run.updated, 0) if pid else 0)
    commit = run.proposal.merged_as or run.landing.commit
    summary = run.landing.summary if state == "landed" else None
    if run.outcome and not run.is_over:
        summary = f"{OPEN_SUMMARIES}/{run.name}.md"
    return {
        "name": run.name,
        "run": run.number,
        "state": state,
        "reason": str(run.wait) if is_waiting else run.status.reason,
        "until": run.wait.until if is_waiting else None,
        "brief": run.order.brief,
        "branch": run.branch,
        "base": run.base,
        "commit": commit if state in ("landed", "ready", "proposed") else None,
        "pull_request": run.proposal.address,
        "summary": summary,
        "worktree": None if run.is_over else f"{WORKTREES}/{run.name}",
        "agent": run.conversation.agent if run.conversation.session else run.order.agent,
        "model": run.conversation.used_model or run.order.model,
        "resumes": run.spending.resumes,
        "tokens": run.spending.tokens,
        "cost": round(run.spending.cost, 6),
        "cost_is_estimate": run.spending.is_estimate,
        "elapsed_minutes": round(elapsed / 60, 3),
        "minutes": round(run.spending.seconds / 60, 3),
        "started": run.started,
        "pid": pid,
        "measured": run.measurement.finding or None,
        "measurement": run.measurement.figures and asdict(run.measurement.figures),
        "warnings": run.remarks.warnings,
        "next": _next_step(repository, run, state),
    }


def describe_name(repository: Repository, name: str) -> dict[str, Any] | None:
    """The latest run of a brief or, if a batch has yet to start it, where it waits."""
    journal = repository.latest(name)
    if waiting := waitlist.in_place_of(repository, name, journal):
        return describe_absent(name, None) | {"state": waiting[0], "reason": waiting[1]}
    return describe(repository, journal) if journal else None


def describe_all(repository: Repository, name: str) -> list[dict[str, Any]]:
    journals = list(repository.runs_of(name))
    found = [describe(repository, journal) for journal in journals]
    if waiting := waitlist.in_place_of(repository, name, next(iter(journals), None)):
        found.append(describe_absent(name, None) | {"state": waiting[0], "reason": waiting[1]})
    return found


def describe_absent(name: str, summary: str | None) -> dict[str, Any]:
    """The same keys for a brief without a journal: one that landed elsewhere, or never started."""
    unknown = ("run", "brief", "branch", "base", "commit", "worktree", "model", "started", "pid")
    return {
        **dict.fromkeys(
            [*unknown, "measured", "measurement", "next", "until", "agent", "pull_request"]
        ),
        **dict.fromkeys(("resumes", "tokens", "cost", "minutes", "elapsed_minutes"), 0),
        "cost_is_estimate": False,
        "name": name,
        "state": "landed" if summary else "held",
        "reason": "",
        "summary": summary,
        "warnings": [],
    }


def summary_text(repository: Repository, journal: Journal) -> str | None:
    run = merges.as_merged(repository, journal.run) or journal.run
    if run.outcome in ("landed", "proposed"):
        return repository.git.text(
            str(run.proposal.merged_as or run.landing.commit), str(run.landing.summary)
        )
    path = repository.of(run).root / OPEN_SUMMARIES / f"{run.name}.md"
    return path.read_text() if run.outcome and path.exists() else None


def stop(lock: Lock) -> bool:
    """Stop the process that holds a run or a batch, and wait for it. False if none does."""
    if not (pid := lock.holder()):
        return False
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS
    while lock.holder() == pid:
        if time.monotonic() > deadline:
            raise BusyError(f"Process {pid} has not stopped. `kill -9 {pid}` loses nothing.")
        time.sleep(0.05)
    return True


def _next_step(repository: Repository, run: Run, state: str) -> str | None:
    if run.is_over:
        return None
    if (
        run.order.campaign
        and state not in ("proposed", "waiting", run.phase)
        and not run.landing.doubts
    ):
        return f"Continue its campaign: delegate campaign {run.order.campaign}"
    again = f"delegate run {shlex.quote(os.path.relpath(repository.root / run.order.brief))}"
    again += f" --attempts {len(run.order.batch)}" if run.order.lands_as else ""
    keep = f"Or keep only its summary: delegate land {run.name} --summary-only"
    match state:
        case "proposed" if run.order.campaign:
            return "Review it, and merge it."
        case "proposed":
            return f"Merge it, or ask for changes: delegate say {run.name} TEXT"
        case "ready" if run.landing.doubts:
            return f"Read that change, and if you accept it: delegate land {run.name}"
        case "ready" if run.order.lands_as:
            return f"Land the best attempt: {again}"
        case "ready":
            return f"Land it, once nothing is in the way: delegate land {run.name}"
        case "partial":
            return f"Let the agent go on: {again}\n{keep}"
        case "blocked" if run.phase == "checking":
            return f"Once that is fixed: {again}"
        case "blocked":
            return f"Answer it: delegate say {run.name} TEXT\n{keep}"
        case "limit":
            return f"Raise the limit: {again} {run.status.raise_with}"
        case "stopped" | "failed" | "interrupted":
            return f"Continue it: {again}"
    return f"Follow it: delegate logs -f {run.name}"
