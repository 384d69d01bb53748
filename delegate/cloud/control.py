"""Launching a job, and cancelling it. Either may be interrupted, and asked for again."""

from collections.abc import Callable
from time import monotonic, sleep
from typing import NamedTuple

from delegate.cloud import rules
from delegate.cloud.grant import Charge, Grant
from delegate.cloud.job import CloudJob
from delegate.cloud.job_history import JobHistory
from delegate.cloud.planning.launch import Launch
from delegate.cloud.sky import TESTED, QueuedJob, Sky
from delegate.runtime.errors import BusyError, CloudError, InputError, QuotaError
from delegate.runtime.output import duration, note
from delegate.runtime.progress import progress

QUOTA_PAUSES = (30, 60, 120, 240, 480)
"""In seconds. A cancelled spot request can hold its quota for minutes."""
POLL_SECONDS = 5
CANCEL_SECONDS = 1800


class Launched(NamedTuple):
    job: CloudJob
    is_new: bool
    """False if this very job was already under way."""


def launch(
    plan: Launch, sky: Sky, grant: Grant | None, final_plan: Callable[[], Launch]
) -> Launched:
    """`final_plan` gives the plan to submit. It is called once every check has passed."""
    job, history = plan.job, JobHistory(plan.job.store, plan.job.name)
    charge = Charge(logbook=history.store.location, hours=job.hours)
    if grant:
        grant.require(charge)
    if (version := sky.version()) != TESTED:
        note(f"warning: this is SkyPilot {version}, and delegate was tested with {TESTED}.")
    _await_submissions(sky)
    if live := _live(sky, job.name):
        if any(entry.status != "CANCELLING" for entry in live):
            return Launched(_same_job(job, history), is_new=False)
        _await_end(sky, job.name)
    starts = history.starts()
    if rules.working_seconds(job, starts) <= 0:
        raise InputError(
            f"{job.name} has already spent {rules.spent_seconds(starts) / 3600:.3g} machine-hours, "
            f"which leaves too little of {job.hours:g}. It covers all launches: raise --hours."
        )
    history.store.prove()
    plan = final_plan()
    if grant:
        grant.spend(charge)
    history.add_launch(plan.job)
    _submit(plan, sky)
    return Launched(plan.job, is_new=True)


def cancel(sky: Sky, name: str) -> bool:
    """Returns only once the job's machines are gone. False if it had none."""
    is_submitting = bool(sky.submissions())
    was_live = _end(sky, name)  # First, so that no machine runs on while another job is submitted.
    if is_submitting:
        _await_submissions(sky)
        was_live |= _end(sky, name)
    return was_live


def _end(sky: Sky, name: str) -> bool:
    live = _live(sky, name)
    if ids := [entry.id for entry in live if entry.status != "CANCELLING"]:
        sky.cancel(ids)
    if live:
        _await_end(sky, name)
    return bool(live)


def _submit(plan: Launch, sky: Sky) -> None:
    job = plan.job
    for pause in (*QUOTA_PAUSES, None):
        try:
            sky.launch(plan.file, job.name, job.secrets)
            return
        except KeyboardInterrupt:
            note(f"SkyPilot may still submit it. To end it: delegate cloud cancel {job.name}")
            raise
        except QuotaError:
            if pause is None:
                raise
            note(f"The cloud has no quota or capacity to spare. Trying again in {duration(pause)}.")
            sleep(pause)
        if _live(sky, job.name):  # It failed only after it had submitted the job.
            return


def _same_job(job: CloudJob, history: JobHistory) -> CloudJob:
    for running in history.launches()[-1:]:
        if running.model_copy(update={"launch": job.launch, "launched_at": job.launched_at}) == job:
            return running
    raise BusyError(
        f"{job.name} is under way, with other code or settings. Cancel it with `delegate cloud "
        f"cancel {job.name}`, which loses nothing that it has saved."
    )


def _live(sky: Sky, name: str) -> list[QueuedJob]:
    return [entry for entry in sky.queue() if entry.name == name and entry.is_live]


def _await_submissions(sky: Sky) -> None:
    """Wait for launches in progress, whose jobs are not yet in the queue."""
    began = monotonic()
    with progress("Waiting for SkyPilot to finish an earlier launch (s)", None) as report:
        while requests := sky.submissions():
            if (waited := monotonic() - began) > CANCEL_SECONDS:
                raise CloudError(
                    f"SkyPilot is still submitting a job after {duration(waited)}. See `sky api "
                    f"logs {requests[0]}`, or end that with `sky api cancel {requests[0]}`."
                )
            report(waited, f"request {requests[0][:8]}")
            sleep(POLL_SECONDS)


def _await_end(sky: Sky, name: str) -> None:
    """SkyPilot says CANCELLED only after it has torn the machine down."""
    began = monotonic()
    with progress(f"Waiting for {name} to be gone (s)", None) as report:
        while True:
            entries = [entry for entry in sky.queue() if entry.name == name]
            if not (live := [entry for entry in entries if entry.is_live]):
                break
            if (waited := monotonic() - began) > CANCEL_SECONDS:
                raise CloudError(
                    f"{name} is still {live[0].status} after {duration(waited)}, and may be "
                    f"costing money. See `delegate cloud logs {name} --controller`."
                )
            report(waited, live[0].status)
            sleep(POLL_SECONDS)
    if entries and entries[-1].leak:
        raise CloudError(entries[-1].leak)
