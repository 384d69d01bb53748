"""What `delegate cloud ...` does and prints, for a person or, in the harness, for an agent."""

import shlex
from collections.abc import Callable
from dataclasses import asdict

from delegate.cluster.cloud import control
from delegate.cluster.cloud.desk import Desk
from delegate.cluster.cloud.plan import Plan, Shipment, job_name, make_plan
from delegate.cluster.cloud.sky import Entry, find_sky
from delegate.cluster.cloud.status import Status, status_of
from delegate.runtime.errors import DelegateError
from delegate.runtime.output import duration, note, show, show_json, table


def plan(desk: Desk, shipment: Shipment, name: str | None, json: bool) -> None:
    with desk.holding(name := job_name(shipment.work, name)):
        planned = _checked(shipment, name, desk)
    if json:
        about = {"tasks": planned.tasks, "file": str(planned.file), "warnings": planned.warnings}
        show_json(planned.job.model_dump() | about)
    else:
        show(planned.text.rstrip())


def launch(
    desk: Desk, shipment: Shipment, name: str | None, json: bool, final: Callable[[Plan], Shipment]
) -> None:
    """`final` is called once the job is sure to go, and gives what to send."""
    with desk.holding(name := job_name(shipment.work, name)):
        planned = _checked(shipment, name, desk)

        def settled() -> Plan:
            desk.remember(shipment.work.store)
            folder = desk.folder(name, is_launched=True)
            return make_plan(final(planned), desk.settings, name, folder)

        job, is_new = control.launch(planned, find_sky(), desk.grant, settled)
    if json:
        show_json(job.model_dump() | {"launched": is_new})
    else:
        state = "is launched" if is_new else "is already under way"
        show(
            f"{job.name} {state}, with a budget of {job.hours:g} machine-hours.\n"
            f"Follow it with: delegate cloud status {job.name}"
        )


def status(desk: Desk, name: str | None, json: bool) -> None:
    logbooks = desk.logbooks() if name is None else [desk.logbook(name)]
    queue = _queue() if logbooks else None
    found = [status_of(logbook, queue) for logbook in logbooks]
    if json:
        jobs = [asdict(each) | {"starts": [s.model_dump() for s in each.starts]} for each in found]
        show_json({"jobs": jobs} if name is None else jobs[0])
    elif name is None:
        rows = [[each.name, each.state, _hours(each), each.why] for each in found]
        show(table([["NAME", "STATE", "HOURS", "WHY"], *rows]) if rows else "No cloud jobs.")
    else:
        show(_details(found[0]))


def logs(desk: Desk, name: str, follow: bool, controller: bool) -> None:
    if not (follow or controller):
        logbook = desk.logbook(name)
        for start in (starts := logbook.starts()):
            show(logbook.log_of(start).rstrip())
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


def cancel(desk: Desk, name: str, json: bool) -> None:
    was_live = control.cancel(find_sky(), name)
    if not was_live:
        desk.logbook(name)  # A misspelt name must not pass for a job that is gone.
    if json:
        show_json({"name": name, "cancelled": was_live})
    else:
        show(f"{name} is cancelled, and gone." if was_live else f"{name} was not under way.")


def _checked(shipment: Shipment, name: str, desk: Desk) -> Plan:
    planned = make_plan(shipment, desk.settings, name, desk.folder(name, is_launched=False))
    for warning in planned.warnings:
        note(f"warning: {warning}")
    return planned


def _queue() -> list[Entry] | None:
    try:
        sky = find_sky()
        if sky.submissions():
            note("warning: SkyPilot is still submitting a job, which may show as stopped.")
        return sky.queue()
    except DelegateError as error:
        note(f"warning: {error}")
        return None


def _hours(status: Status) -> str:
    return f"{status.hours_spent:.2f} of {status.hours:g}"


def _details(status: Status) -> str:
    rows = [
        [str(each.number), each.place, duration(each.seconds), each.ending or each.phase]
        for each in status.starts
    ]
    lines = [
        f"{status.name}: {status.state}. {status.why}",
        f"Command: delegate {shlex.join(status.command)}",
        f"Machine-hours: {_hours(status)}. Fruitless starts in a row: {status.fruitless_starts}.",
    ]
    if rows:
        lines.append(table([["START", "PLACE", "TIME", "LAST HEARD OF"], *rows]))
    return "\n".join(lines)
