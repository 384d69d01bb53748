"""What `delegate cloud ...` does and prints, for a person or, in the harness, for an agent."""

import shlex
from collections.abc import Callable
from dataclasses import asdict

from delegate.cloud import control, watcher
from delegate.cloud.job_history import JobHistory
from delegate.cloud.local_state import LocalState
from delegate.cloud.planning.launch import Launch, plan_launch
from delegate.cloud.planning.work import Payload, job_name
from delegate.cloud.sky import QueuedJob, find_sky
from delegate.cloud.status import JobStatus, status_of
from delegate.runtime.errors import CloudError, DelegateError
from delegate.runtime.output import duration, note, show, show_json, table


def plan(local: LocalState, payload: Payload, name: str | None, json: bool) -> None:
    with local.locked(name := job_name(payload.work, name)):
        planned = _checked(payload, name, local)
    if json:
        about = {"tasks": planned.tasks, "file": str(planned.file), "warnings": planned.warnings}
        show_json(planned.job.model_dump() | about)
    else:
        show(planned.text.rstrip())


def launch(
    local: LocalState,
    payload: Payload,
    name: str | None,
    json: bool,
    final: Callable[[Launch], Payload],
) -> None:
    """`final` gives what to send. It is called once every check has passed."""
    with local.locked(name := job_name(payload.work, name)):
        planned = _checked(payload, name, local)

        def final_plan() -> Launch:
            local.remember(payload.work.store)
            folder = local.folder(name, is_launched=True)
            return plan_launch(final(planned), local.settings, name, folder)

        try:
            job, is_new = control.launch(planned, find_sky(), local.grant, final_plan)
        except (KeyboardInterrupt, CloudError):  # SkyPilot may still submit it.
            _keep_watch(local, JobHistory(planned.job.store, name))
            raise
        _keep_watch(local, JobHistory(job.store, name))
    if json:
        show_json(job.model_dump() | {"launched": is_new})
    else:
        state = "is launched" if is_new else "is already under way"
        show(
            f"{job.name} {state}, with a budget of {job.hours:g} machine-hours.\n"
            f"Follow it with: delegate cloud status {job.name}"
        )


def status(local: LocalState, name: str | None, json: bool) -> None:
    histories = local.histories() if name is None else [local.history(name)]
    queue = _queue() if histories else None
    found = [status_of(history, queue) for history in histories]
    live = {entry.name for entry in queue or () if entry.is_live}
    for history in (each for each in histories if each.name in live):
        _keep_watch(local, history)
    if json:
        jobs = [asdict(each) | {"starts": [s.model_dump() for s in each.starts]} for each in found]
        show_json({"jobs": jobs} if name is None else jobs[0])
    elif name is None:
        rows = [[each.name, each.state, _hours(each), each.why] for each in found]
        show(table([["NAME", "STATE", "HOURS", "WHY"], *rows]) if rows else "No cloud jobs.")
    else:
        show(_details(found[0]))


def logs(local: LocalState, name: str, follow: bool, controller: bool) -> None:
    if not (follow or controller):
        history = local.history(name)
        for start in (starts := history.starts()):
            show(history.log_of(start).rstrip())
        if not starts:
            note(f"No machine has begun {name}. To see why, add --controller or --follow.")
        return
    sky = find_sky()
    if not (entries := [entry for entry in sky.queue() if entry.name == name]):
        raise DelegateError(
            f"SkyPilot lists no job {name!r:.80}. Its controller stops when it is idle, and "
            "`sky jobs queue --refresh` starts it again, at a cost."
        )
    sky.show_logs(entries[-1].id, follow, controller)


def cancel(local: LocalState, name: str, json: bool) -> None:
    was_live = control.cancel(find_sky(), name)
    if not was_live:
        local.history(name)  # A misspelt name must not pass for a job that is gone.
    if json:
        show_json({"name": name, "cancelled": was_live})
    else:
        show(f"{name} is cancelled, and gone." if was_live else f"{name} was not under way.")


def _keep_watch(local: LocalState, history: JobHistory) -> None:
    watcher.keep_watch(history, find_sky(), local.home_of(history.name))


def _checked(payload: Payload, name: str, local: LocalState) -> Launch:
    planned = plan_launch(payload, local.settings, name, local.folder(name, is_launched=False))
    for warning in planned.warnings:
        note(f"warning: {warning}")
    return planned


def _queue() -> list[QueuedJob] | None:
    try:
        sky = find_sky()
        if sky.submissions():
            note("warning: SkyPilot is still submitting a job, which may show as stopped.")
        return sky.queue()
    except DelegateError as error:
        note(f"warning: {error}")
        return None


def _hours(status: JobStatus) -> str:
    return f"{status.hours_spent:.2f} of {status.hours:g}"


def _details(status: JobStatus) -> str:
    rows = [
        [
            str(each.number),
            each.place,
            duration(each.waited),
            duration(each.seconds),
            each.ending or each.phase,
        ]
        for each in status.starts
    ]
    lines = [
        f"{status.name}: {status.state}. {status.why}",
        f"Command: delegate {shlex.join(status.command)}",
        f"Machine-hours: {_hours(status)}. Fruitless starts in a row: {status.fruitless_starts}.",
    ]
    if rows:
        lines.append(table([["START", "PLACE", "WAIT", "TIME", "LAST HEARD OF"], *rows]))
    return "\n".join(lines)
