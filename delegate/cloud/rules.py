"""Whether a machine may work on a job, and for how long."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from delegate.cloud.job import CloudJob, JobEnding, Start
from delegate.runtime.output import duration

LONGEST_GRACE_SECONDS = 60
LONGEST_HEARTBEAT_SECONDS = 30


class Ruling(NamedTuple):
    ending: JobEnding
    reason: str


def next_number(starts: Sequence[Start]) -> int:
    return max((start.number for start in starts), default=0) + 1


def spent_seconds(starts: Sequence[Start]) -> float:
    return sum(start.waited + start.seconds for start in starts)


def waited_seconds(job: CloudJob, starts: Sequence[Start], now: float) -> float:
    """For how long this launch has had no machine. A running one books its time ahead."""
    ends = [start.began + start.seconds for start in starts if start.launch == job.launch]
    return max(now - max([job.launched_at or 0, *ends]), 0) if job.launched_at else 0


def patience_seconds(job: CloudJob, starts: Sequence[Start], now: float) -> float:
    """How much longer the job may wait for a machine."""
    if is_finished(job, starts):
        return 0
    return 3600 * job.hours - spent_seconds(starts) - waited_seconds(job, starts, now)


def is_finished(job: CloudJob, starts: Sequence[Start]) -> bool:
    return any(start.launch == job.launch and start.ending == "finished" for start in starts)


def grace_seconds(job: CloudJob) -> float:
    """The time that the work gets to save after SIGTERM. It comes out of the budget."""
    return min(LONGEST_GRACE_SECONDS, 3600 * job.hours / 10)


def heartbeat_seconds(job: CloudJob) -> float:
    """How often a machine stores the time that it has used."""
    return min(LONGEST_HEARTBEAT_SECONDS, grace_seconds(job) / 2)


def working_seconds(job: CloudJob, starts: Sequence[Start]) -> float:
    """How long the next machine may work before it must begin to leave."""
    return 3600 * job.hours - spent_seconds(starts) - grace_seconds(job)


def out_of_budget(job: CloudJob) -> Ruling:
    return Ruling(
        "spent",
        f"The budget of {job.hours:g} machine-hours is spent. What was saved is kept: to go on, "
        "launch the job again with more --hours.",
    )


def waited_in_vain(job: CloudJob, waited: float) -> Ruling:
    return Ruling(
        "spent",
        f"No machine came in {duration(waited)}, which used up the budget of {job.hours:g} hours. "
        "What was saved is kept: launch the job again with more --hours, or other --regions.",
    )


def fruitless(job: CloudJob, stage: int, starts: Sequence[Start], mark: str) -> list[Start]:
    """The latest starts in a row that made no progress, newest first."""
    own = [start for start in starts if (start.launch, start.stage) == (job.launch, stage)]
    return list(takewhile(lambda start: start.mark == mark, reversed(own)))


def refusal(
    job: CloudJob, stage: int, starts: Sequence[Start], mark: str, waited: float = 0
) -> Ruling | None:
    """Why a machine that has just arrived must not begin the work."""
    if is_finished(job, starts):
        return Ruling("finished", "An earlier machine finished the work.")
    if working_seconds(job, starts) <= waited:
        return out_of_budget(job)
    lost = fruitless(job, stage, starts, mark)
    if len(lost) < job.fruitless_starts:
        return None
    lives = ", ".join(f"{duration(each.seconds)} ({each.phase})" for each in reversed(lost))
    cause = f"No new {job.progress.unit} came of {len(lost)} starts in a row, lost after {lives}."
    if stage < job.stages:
        return Ruling("moved", f"{cause} The job moves to on-demand machines.")
    return Ruling(
        "fruitless",
        f"{cause} Read `delegate cloud logs {job.name}`. If they were evicted, launch it again "
        "with --markets on-demand, or have it save more often.",
    )
