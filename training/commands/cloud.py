"""`delegate cloud ...`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from delegate.cloud import commands
from delegate.cloud.agents.client import NO_STUDIES, CloudRequest, HarnessClient
from delegate.cloud.local_state import LocalState
from delegate.cloud.planning.launch import Launch
from delegate.cloud.planning.work import Payload, name_for, require_filled
from delegate.cloud.settings import CloudSettings
from delegate.runtime.errors import InputError
from delegate.runtime.output import JsonFlag, counted, show, show_json
from delegate.runtime.settings import from_flags, with_flags

app = typer.Typer(no_args_is_help=True, help="Run training, autoeval or a study on cloud machines.")

_WITH_A_COMMAND = {"ignore_unknown_options": True}

CommandWords = Annotated[
    list[str],
    typer.Argument(
        metavar="COMMAND...", help="`train ...`, `autoeval ...` or `study run ID`, with its flags."
    ),
]
NameFlag = Annotated[str | None, typer.Option(help="The job's name. By default, from its work.")]
JobName = Annotated[str, typer.Argument(help="The job's name.")]
StoreFlag = Annotated[
    str | None, typer.Option(help="The job's store, if it was launched elsewhere.")
]


@app.command(context_settings=_WITH_A_COMMAND)
@with_flags
def plan(
    context: typer.Context,
    command: CommandWords,
    settings: CloudSettings,
    name: NameFlag = None,
    json: JsonFlag = False,
) -> None:
    """Check a job, and print it as SkyPilot would get it. This spends nothing."""
    if harness := HarnessClient.around():
        request = CloudRequest(verb="plan", flags=settings, name=name, as_json=json)
        raise typer.Exit(_hand_over(harness, request, context, command))
    local = LocalState.here(settings)
    commands.plan(local, _reader(context, command, local.settings)(), name, json)


@app.command(context_settings=_WITH_A_COMMAND)
@with_flags
def launch(
    context: typer.Context,
    command: CommandWords,
    settings: CloudSettings,
    name: NameFlag = None,
    json: JsonFlag = False,
) -> None:
    """Submit a job. Launching it again continues its work, within the same budget."""
    from delegate.research.actions.cloud import study_of
    from delegate.research.actions.run import register_study
    from delegate.research.checkout import Checkout

    if harness := HarnessClient.around():
        request = CloudRequest(verb="launch", flags=settings, name=name, as_json=json)
        raise typer.Exit(_hand_over(harness, request, context, command))
    local = LocalState.here(settings)
    read = _reader(context, command, local.settings)

    def final(planned: Launch) -> Payload:
        # A registration counts as an attempt, so it waits until every check has passed.
        if study := study_of(planned.job):
            register_study(Checkout.around(Path.cwd()), study)
        return read()

    commands.launch(local, read(), name, json, final)


@app.command()
def status(
    name: Annotated[str | None, typer.Argument(help="One job. By default, all.")] = None,
    store: StoreFlag = None,
    json: JsonFlag = False,
) -> None:
    """Show what runs, what waits and why, and the hours spent."""
    if harness := HarnessClient.around():
        raise typer.Exit(harness.carry_out(CloudRequest(verb="status", name=name, as_json=json)))
    commands.status(_local(store), name, json)


@app.command()
def logs(
    name: JobName,
    follow: Annotated[bool, typer.Option("--follow", help="Stream the running machine's.")] = False,
    controller: Annotated[
        bool, typer.Option("--controller", help="SkyPilot's own: its search for machines.")
    ] = False,
    store: StoreFlag = None,
) -> None:
    """Print what a job's machines printed, those that were lost included."""
    if harness := HarnessClient.around():
        request = CloudRequest(verb="logs", name=name, follow=follow, controller=controller)
        raise typer.Exit(harness.carry_out(request))
    commands.logs(_local(store), name, follow, controller)


@app.command()
def pull(
    name: Annotated[str, typer.Argument(help="The job's name, or its study's id.")],
    store: StoreFlag = None,
    json: JsonFlag = False,
) -> None:
    """Bring a study's records home, audit them, and commit them with the report."""
    from delegate.research.actions import cloud
    from delegate.research.checkout import Checkout
    from delegate.research.layout import REPORT, folder_of, study_id

    if HarnessClient.around():
        raise InputError(NO_STUDIES)
    history = _local(store).history(name, name_for("study", study_id(name)))
    pulled = cloud.pull(Checkout.around(Path.cwd()), history)
    study = pulled.study
    run, report = study.runs[-1], f"{folder_of(study.id)}/{REPORT}"
    if json:
        tests = [finding.to_json() for finding in run.findings]
        about = {"study": study.id, "added": pulled.added, "state": run.state, "report": report}
        show_json(about | {"tests": tests})
    else:
        show(f"{study.id}: {counted(pulled.added, 'new record')}, {run.state}.\nReport: {report}")


@app.command()
def cancel(name: JobName, store: StoreFlag = None, json: JsonFlag = False) -> None:
    """End a job, and wait until its machines are gone. What it saved is kept."""
    if harness := HarnessClient.around():
        raise typer.Exit(harness.carry_out(CloudRequest(verb="cancel", name=name, as_json=json)))
    commands.cancel(_local(store), name, json)


def _local(store: str | None) -> LocalState:
    return LocalState.here(from_flags(CloudSettings, {"store": store}))


def _hand_over(
    harness: HarnessClient, request: CloudRequest, context: typer.Context, command: list[str]
) -> int:
    """An agent's own code describes the work and packs it. The harness does the rest."""
    settings = harness.settings_for(request)
    if command[0] == "study":
        raise InputError(NO_STUDIES)
    return harness.send(request, _reader(context, command, settings)())


def _reader(
    context: typer.Context, arguments: list[str], settings: CloudSettings
) -> Callable[[], Payload]:
    """Parse the job's command with our own CLI. The result gathers the work and its files."""
    from engine.build import require_fresh_build

    require_fresh_build()
    from training.cloud.work import KINDS, ParsedCommand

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
    return lambda: KINDS[kind](ParsedCommand(arguments, inner.params, settings))
