"""`run`, `stop`, `land` and `discard`."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from delegate.cli.live import LiveView
from delegate.cli.reports import Name, account
from delegate.harness import control, overview
from delegate.harness.config import Limits, Model
from delegate.harness.job import Job
from delegate.harness.journal import Journal
from delegate.harness.repository import Repository
from delegate.runtime.errors import InputError
from delegate.runtime.output import JsonFlag, note, show, show_json
from delegate.runtime.settings import Settings, with_flags

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Choice(Settings):
    model: Model | None = None
    """provider/model, in place of the brief's or the repository's."""


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


@with_flags
def run(
    brief: Annotated[Path, typer.Argument(metavar="BRIEF", help="A Markdown file.")],
    choice: _Choice,
    limits: Limits,
    rehearse: Annotated[
        bool, _switch("--rehearse", "Prove set-up and checks in a scratch clone, with no model.")
    ] = False,
    no_land: Annotated[bool, _switch("--no-land", "Stop once the checks pass.")] = False,
    again: Annotated[bool, _switch("--again", "Start a new run. The old summary stays.")] = False,
    detach: Annotated[bool, _switch("--detach", "Carry on in the background.")] = False,
    json: JsonFlag = False,
) -> None:
    """Hand a brief to an agent, check its work and land it. The same command continues a run."""
    repository = Repository.around(Path.cwd())
    if rehearse and detach:
        raise InputError("A rehearsal cannot be detached. Leave out --detach.")
    _stop_on_signals()
    if rehearse:
        return _rehearse(repository, brief, not no_land, json)
    order = control.Order(choice.model, limits.given(), again, not no_land)
    was_started = False

    def started(job: Job) -> None:
        nonlocal was_started
        was_started = True
        if detach:
            _detach(job, json)
        view.show_status()

    with LiveView() as view:
        result = control.run_brief(repository, brief, order, view, started)
    if not was_started:
        note(f"{brief} has already landed. For a new run, add --again.")
    if isinstance(result, Journal):
        return _finish(repository, result, json, "ready" if no_land else "landed")
    if json:
        return show_json({"name": Path(result).stem, "state": "landed", "summary": result})
    return show(f"{Path(result).stem}: landed\nSummary: {result}")


def stop(name: Name, json: JsonFlag = False) -> None:
    """Stop a run and all that it started. Its work stays, and `delegate run` continues it."""
    repository = Repository.around(Path.cwd())
    if not overview.stop(repository, repository.find(name).run.name):
        note(f"{name} is not running.")
    _print(overview.describe(repository, repository.find(name)), json)


def land(
    name: Name,
    summary_only: Annotated[
        bool, _switch("--summary-only", "Land the summary and no code, to keep a negative result.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Check and land what a run's worktree holds now, without its agent."""
    repository = Repository.around(Path.cwd())
    _stop_on_signals()
    with LiveView() as view:
        view.show_status()
        journal = control.land(repository, name, summary_only, view)
    _finish(repository, journal, json, "landed")


def discard(name: Name, json: JsonFlag = False) -> None:
    """Remove a run's worktree. Its work stays under a backup ref, and its outputs are set aside."""
    repository = Repository.around(Path.cwd())
    _stop_on_signals()
    _finish(repository, control.discard(repository, name, LiveView()), json, "discarded")


def _rehearse(repository: Repository, brief: Path, land: bool, json: bool) -> None:
    from delegate.harness.rehearsal import rehearse

    with LiveView() as view:
        view.show_status()
        clone, journal = rehearse(repository, brief, land, view)
    run = overview.describe(clone, journal) | {"rehearsal": str(clone.root), "next": None}
    passed = run["state"] == ("landed" if land else "ready")
    if json:
        show_json(run)
    else:
        show(f"{overview.summary_text(clone, journal)}\n\n{account(run)}")
        show(
            f"The rehearsal {'passed' if passed else 'failed'}, in {clone.root}. "
            "No model did the work, and your repository is untouched."
        )
    if not passed:
        note("A check of the brief's own work is bound to fail here, as the script does none.")
        raise typer.Exit(1)


def _finish(repository: Repository, journal: Journal, json: bool, wanted: str) -> None:
    _print(overview.describe(repository, journal), json)
    if journal.run.outcome not in (wanted, "landed"):
        raise typer.Exit(1)


def _print(run: dict[str, Any], json: bool) -> None:
    if json:
        show_json(run)
    else:
        show(account(run))


def _stop_on_signals() -> None:
    def interrupt(*_: object) -> None:
        for each in _STOP_SIGNALS:  # A second one must not cut the tidying short.
            signal.signal(each, lambda *_: None)
        raise KeyboardInterrupt

    for each in _STOP_SIGNALS:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # As under nohup.
            signal.signal(each, interrupt)


def _detach(job: Job, json: bool) -> None:
    """Go on in a child of its own session, which inherits the run's lock."""
    signed, signal_signed = os.pipe()
    if os.fork():
        os.close(signal_signed)
        os.read(signed, 1)
        _print(overview.describe(job.repository, job.journal), json)
        os._exit(0)  # Unwinding would release the lock for both.
    os.setsid()
    job.repository.run_lock(job.run.name).sign()
    with Path(os.devnull).open() as nothing, (job.folder / "detached.log").open("a") as log:
        for source, stream in ((nothing, sys.stdin), (log, sys.stdout), (log, sys.stderr)):
            os.dup2(source.fileno(), stream.fileno())
    os.close(signed)
    os.close(signal_signed)
