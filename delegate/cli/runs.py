"""Steering a run that exists: `say`, `attach`, `stop`, `land` and `discard`."""

from pathlib import Path
from typing import Annotated

import typer

from delegate.cli.foreground import DetachFlag, Foreground, PrFlag, finish, print_run
from delegate.cli.reports import RunName
from delegate.harness.orders import interventions
from delegate.harness.state import overview, reserve, waitlist
from delegate.harness.state.repository import Repository
from delegate.harness.terms.names import name_of
from delegate.runtime.errors import InputError
from delegate.runtime.output import JsonFlag, note, show, show_json


def say(
    name: RunName,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to tell the agent.")],
    detach: DetachFlag = False,
    json: JsonFlag = False,
) -> None:
    """Send an agent a message. A stopped run continues, and a landed one is followed up."""
    repository = Repository.around(Path.cwd())
    with Foreground(detach, json) as view:
        journal = interventions.say(repository, name, " ".join(text), view, view.started)
    if view.was_started:
        return finish(
            repository, journal, json, "landed" if journal.run.order.may_land else "ready"
        )
    note("The agent gets it after its current step, and before anything lands.")
    return print_run(overview.describe(repository, journal), json)


def attach(name: RunName) -> None:
    """Open a run's conversation in opencode. Leaving it stops nothing."""
    raise typer.Exit(
        interventions.attach(Repository.around(Path.cwd()), name, Foreground(False, False))
    )


def stop(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A run's name.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Stop every batch and run.")] = False,
    json: JsonFlag = False,
) -> None:
    """Stop a run and all that it started. Its work stays, and `delegate run` continues it."""
    repository = Repository.around(Path.cwd())
    reserve.release_if_needed(repository)
    if every == (name is not None):
        raise InputError("Name the run to stop, or give --all.")
    if name is None:
        names = [each for each in repository.names() if repository.run_lock(each).holder()]
        for lock in [*waitlist.batch_locks(repository), *map(repository.run_lock, names)]:
            overview.stop(lock)
        said = f"Stopped: {', '.join(names) or 'none'}"
        return show_json({"stopped": names}) if json else show(said)
    if not overview.stop(repository.run_lock(repository.find(name).run.name)):
        note(f"{name} is not running.")
    return print_run(overview.describe(repository, repository.find(name)), json)


def land(
    name: RunName,
    summary_only: Annotated[
        bool, typer.Option("--summary-only", help="Land no code, to keep a negative result.")
    ] = False,
    pr: PrFlag = None,
    json: JsonFlag = False,
) -> None:
    """Check and land what a run's worktree holds now, without its agent."""
    repository = Repository.around(Path.cwd())
    with Foreground(False, json) as view:
        view.show_status()
        journal = interventions.land(repository, name, summary_only, view, pr=pr)
    finish(repository, journal, json, "landed")


def discard(name: RunName, json: JsonFlag = False) -> None:
    """Remove a run's worktree. Its work stays under a backup ref, and its outputs are set aside."""
    repository = Repository.around(Path.cwd())
    reserve.release_if_needed(repository)
    if interventions.withdraw(repository, slug := name_of(name)):
        return print_run(overview.describe_absent(slug, None) | {"state": "discarded"}, json)
    journal = interventions.discard(repository, name, Foreground(False, json))
    if journal.run.order.role == "leader":
        from delegate.harness.campaigns import leader  # Slow to load.

        leader.abandon(repository, str(journal.run.order.campaign), Foreground(False, json))
    return finish(repository, journal, json, "discarded")
