"""How a job stands and why, from its history and SkyPilot's queue."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from delegate.cloud import rules
from delegate.cloud.job import CloudJob, Start
from delegate.cloud.job_history import JobHistory, mark_of
from delegate.cloud.sky import QueuedJob


@dataclass(frozen=True)
class JobStatus:
    name: str
    state: str
    """waiting, running, cancelling, finished, stopped, failed, cancelled or unknown."""
    why: str
    hours: float
    hours_spent: float
    fruitless_starts: int
    command: list[str]
    code: str
    store: str
    tiers: list[str]
    starts: list[Start]


def status_of(history: JobHistory, queue: Sequence[QueuedJob] | None) -> JobStatus:
    """`queue` is None if SkyPilot could not be asked."""
    job, starts = history.launches()[-1], history.starts()
    entry = next((each for each in reversed(queue or ()) if each.name == job.name), None)
    last = next((start for start in reversed(starts) if start.launch == job.launch), None)
    state, why = judge(job, last, entry, queue is not None)
    lost = rules.fruitless(job, last.stage, starts, mark_of(job.progress)) if last else []
    waiting = rules.waited_seconds(job, starts, time.time()) if state == "waiting" else 0
    return JobStatus(
        name=job.name,
        state=state,
        why=why,
        hours=job.hours,
        hours_spent=(rules.spent_seconds(starts) + waiting) / 3600,
        fruitless_starts=sum(
            start.ending in (None, "interrupted") and not (start is last and state == "running")
            for start in lost
        ),
        command=job.command,
        code=job.code,
        store=job.store,
        tiers=job.tiers,
        starts=starts,
    )


def judge(
    job: CloudJob, last: Start | None, entry: QueuedJob | None, asked: bool
) -> tuple[str, str]:
    """The job's state, and why. `asked` is whether SkyPilot's queue could be read."""
    if entry and entry.leak:
        return "finished" if last and last.ending == "finished" else "failed", entry.leak
    if last and last.ending == "finished":
        if entry and entry.is_live and last.stage < job.stages:
            hint = f"To spare its on-demand task a machine: `delegate cloud cancel {job.name}`."
            return "finished", f"{last.reason} {hint}"
        return "finished", last.reason
    if last and last.ending in ("spent", "fruitless", "failed"):
        return "failed" if last.ending == "failed" else "stopped", last.reason
    if entry is None:
        seen = f" Start {last.number} was last heard of while {last.phase}." if last else ""
        if asked and not last:
            return "stopped", (
                "No machine began it, and SkyPilot lists no such job. If it was submitted, `sky "
                "jobs queue --refresh --verbose` says what became of it, at a cost."
            )
        if asked:
            return "stopped", f"SkyPilot has no such job under way.{seen} Launch it to go on."
        return "unknown", f"SkyPilot could not be asked.{seen}"
    said = f" SkyPilot: {entry.details}" if entry.details else ""
    match entry.status:
        case "RUNNING" if last and last.ending is None:
            return "running", f"Start {last.number} is {last.phase}, in {last.place}."
        case "RUNNING":
            return "running", "A machine is up, and is being set up."
        # Between two walks through the tiers, a job is PENDING again.
        case "PENDING" | "SUBMITTED" if "backoff" not in entry.details:
            return "waiting", f"For SkyPilot's controller to take it.{said}"
        case "PENDING" | "STARTING" | "RECOVERING":
            before = f"{last.reason or f'Start {last.number} was lost.'} " if last else ""
            tiers = job.tiers
            if last and (last.ending == "moved" or last.stage > 1):
                tiers = list(dict.fromkeys(f"{tier.split()[0]} on-demand" for tier in tiers))
            return "waiting", f"{before}For a machine, trying in turn: {', '.join(tiers)}.{said}"
        case "CANCELLING":
            return "cancelling", "Its machine is being torn down, and still holds quota."
        case "CANCELLED":
            return "cancelled", "Launch it again to go on from what it saved."
    logs = f"See `delegate cloud logs {job.name} --controller`."
    return "failed" if not entry.is_live else "running", f"It is {entry.status}. {logs}{said}"
