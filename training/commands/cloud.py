"""`delegate cloud ...`."""

import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from delegate.cluster.cloud import control
from delegate.cluster.cloud.desk import Desk
from delegate.cluster.cloud.plan import Plan, Work, job_name, make_plan, name_for, require_filled
from delegate.cluster.cloud.settings import CloudSettings
from delegate.cluster.cloud.sky import Entry, find_sky
from delegate.cluster.cloud.status import Status, status_of
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.output import JsonFlag, counted, duration, note, show, show_json, table
from delegate.runtime.settings import from_flags, with_flags

app = typer.Typer(no_args_is_help=True, help="Run training, autoeval or a study on cloud machines.")

_WITH_A_COMMAND = {"ignore_unknown_options": True}

Command = Annotated[
    list[str],
    typer.Argument(
        metavar="COMMAND...", help="`train ...`, `autoeval ...` or `study run ID`, with its flags."
    ),
]
NameFlag = Annotated[str | None, typer.Option(help="The job's name. By default, from its work.")]
Name = Annotated[str, typer.Argument(help="The job's name.")]
StoreFlag = Annotated[
    str | None, typer.Option(help="The job's store, if it was launched elsewhere.")
]


@app.command(context_settings=_WITH_A_COMMAND)
@with_flags
def plan(
    context: typer.Context,
    command: Command,
    settings: CloudSettings,
    name: NameFlag = None,
    json: JsonFlag = False,
) -> None:
    """Check a job, and print it as SkyPilot would get it. This spends nothing."""
    desk = Desk.here(settings)
    work = _reader(context, command, desk)()
    with desk.holding(name := job_name(work, name)):
        planned = _checked(work, name, desk)
    if json:
        about = {"tasks": planned.tasks, "file": str(planned.file), "warnings": planned.warnings}
        show_json(planned.job.model_dump() | about)
    else:
        show(planned.text.rstrip())


@app.command(context_settings=_WITH_A_COMMAND)
@with_flags
def launch(
    context: typer.Context,
    command: Command,
    settings: CloudSettings,
    name: NameFlag = None,
    json: JsonFlag = False,
) -> None:
    """Submit a job. Launching it again continues its work, within the same budget."""
    from delegate.research.checkout import Checkout
    from delegate.research.remote import study_of
    from delegate.research.run import register_study

    desk = Desk.here(settings)
    read = _reader(context, command, desk)
    work = read()
    with desk.holding(name := job_name(work, name)):
        planned = _checked(work, name, desk)

        def settled() -> Plan:
            desk.remember(work.store)
            # A registration counts as an attempt, so it waits until the job is sure to go.
            if study := study_of(planned.job):
                register_study(Checkout.around(Path.cwd()), study)
            return make_plan(read(), desk.settings, name, desk.folder(name, is_launched=True))

        job, is_new = control.launch(planned, find_sky(), desk.grant, settled)
    if json:
        show_json(job.model_dump() | {"launched": is_new})
    else:
        state = "is launched" if is_new else "is already under way"
        show(
            f"{job.name} {state}, with a budget of {job.hours:g} machine-hours.\n"
            f"Follow it with: delegate cloud status {job.name}"
        )


@app.command()
def status(
    name: Annotated[str | None, typer.Argument(help="One job. By default, all.")] = None,
    store: StoreFlag = None,
    json: JsonFlag = False,
) -> None:
    """Show what runs, what waits and why, and the hours spent."""
    desk = _desk(store)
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


@app.command()
def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", help="Stream the running machine's.")] = False,
    controller: Annotated[
        bool, typer.Option("--controller", help="SkyPilot's own: its search for machines.")
    ] = False,
    store: StoreFlag = None,
) -> None:
    """Print what a job's machines printed, those that were lost included."""
    if not (follow or controller):
        logbook = _desk(store).logbook(name)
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


@app.command()
def pull(
    name: Annotated[str, typer.Argument(help="The job's name, or its study's id.")],
    store: StoreFlag = None,
    json: JsonFlag = False,
) -> None:
    """Bring a study's records home, audit them, and commit them with the report."""
    from delegate.research import remote
    from delegate.research.checkout import Checkout
    from delegate.research.layout import REPORT, folder_of, study_id

    logbook = _desk(store).logbook(name, name_for("study", study_id(name)))
    pulled = remote.pull(Checkout.around(Path.cwd()), logbook)
    study = pulled.study
    run, report = study.runs[-1], f"{folder_of(study.id)}/{REPORT}"
    if json:
        tests = [finding.to_json() for finding in run.findings]
        about = {"study": study.id, "added": pulled.added, "state": run.state, "report": report}
        show_json(about | {"tests": tests})
    else:
        show(f"{study.id}: {counted(pulled.added, 'new record')}, {run.state}.\nReport: {report}")


@app.command()
def cancel(name: Name, store: StoreFlag = None, json: JsonFlag = False) -> None:
    """End a job, and wait until its machines are gone. What it saved is kept."""
    was_live = control.cancel(find_sky(), name)
    if not was_live:
        _desk(store).logbook(name)  # A misspelt name must not pass for a job that is gone.
    if json:
        show_json({"name": name, "cancelled": was_live})
    else:
        show(f"{name} is cancelled, and gone." if was_live else f"{name} was not under way.")


def _desk(store: str | None) -> Desk:
    return Desk.here(from_flags(CloudSettings, {"store": store}))


def _reader(context: typer.Context, arguments: list[str], desk: Desk) -> Callable[[], Work]:
    """Has the very CLI that will run the command parse it."""
    from engine.build import require_fresh_build

    require_fresh_build()
    from training.cloud.work import KINDS, Request

    require_filled(arguments)
    if arguments[0] == "study" and arguments[1:2] != ["run"]:
        arguments = ["study", "run", *arguments[1:]]
    kind = next((kind for kind in KINDS if arguments[: len(kind.split())] == kind.split()), None)
    if kind is None:
        raise InputError(
            f"A job cannot start with {arguments[0]!r:.60}. Give `train ...`, `autoeval ...` or "
            "`study run ID`."
        )
    inner, rest = context.find_root(), arguments
    for word in kind.split():
        _, command, rest = inner.command.resolve_command(inner, rest)  # type: ignore[attr-defined]
        inner = typer.Context(command, parent=inner, info_name=word)
    inner.command.parse_args(inner, list(rest))
    return lambda: KINDS[kind](Request(arguments, inner.params, desk.settings))


def _checked(work: Work, name: str, desk: Desk) -> Plan:
    planned = make_plan(work, desk.settings, name, desk.folder(name, is_launched=False))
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
        *[table([["START", "PLACE", "TIME", "LAST HEARD OF"], *rows])] * bool(rows),
    ]
    return "\n".join(lines)
