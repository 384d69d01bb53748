"""`delegate run`: one brief, a rehearsal of one, several attempts at one, or a batch."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from delegate.cli import digest, foreground
from delegate.cli.foreground import DetachFlag, Foreground, PrFlag
from delegate.cli.live import LiveView
from delegate.harness.config import AgentName, Limits, ModelName
from delegate.harness.orders import attempts, batch, control, holding
from delegate.harness.orders.control import RunFlags
from delegate.harness.orders.tasks import save_task
from delegate.harness.state import overview
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import Repository
from delegate.harness.terms.brief import MAX_BYTES, load_brief
from delegate.harness.terms.names import name_of
from delegate.research.layout import BRIEFS
from delegate.runtime.errors import InputError
from delegate.runtime.output import JsonFlag, note
from delegate.runtime.settings import Settings, with_flags


class Staffing(Settings):
    agent: list[AgentName] = Field(default_factory=list)
    """The agent: opencode, claude, codex, gemini or acp:COMMAND. Attempts may have several."""
    model: list[ModelName] = Field(default_factory=list)
    """The model, instead of the brief's or the repository's. Attempts may have several."""
    jobs: int = Field(1, ge=1, le=256)
    """How many briefs or attempts run at once."""
    attempts: int = Field(1, ge=1, le=100)
    """Run one brief this many times, and land the best by its metric."""


@with_flags
def run(
    staffing: Staffing,
    limits: Limits,
    given: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="BRIEF...", help="Markdown files, or folders of them. With `-`, standard input."
        ),
    ] = None,
    task: Annotated[
        str | None, typer.Option("--task", help="The brief itself. It is saved under briefs/.")
    ] = None,
    pr: PrFlag = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Test setup and checks in a clone, with no model.")
    ] = False,
    no_land: Annotated[bool, typer.Option("--no-land", help="Stop once the checks pass.")] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Start a new run. The old summary stays.")
    ] = False,
    detach: DetachFlag = False,
    json: JsonFlag = False,
) -> None:
    """Hand briefs to agents, check their work and land it. The same command continues them."""
    repository = Repository.around(Path.cwd())
    if pr and no_land:
        raise InputError("--pr and --no-land exclude each other. Give one.")
    briefs = _briefs(repository, given or [], task)
    is_batch = len(briefs) > 1 or briefs[0].is_dir()
    if rehearse and (is_batch or detach or staffing.attempts > 1):
        raise InputError("--rehearse takes one brief, without --detach or --attempts.")
    if is_batch and staffing.attempts > 1:
        raise InputError("--attempts takes one brief.")
    if len(staffing.model) > staffing.attempts:
        raise InputError("There are more models than attempts. Give --attempts, or one --model.")
    if len(staffing.agent) > staffing.attempts:
        raise InputError("There are more agents than attempts. Give --attempts, or one --agent.")
    agent, model = next(iter(staffing.agent), None), next(iter(staffing.model), None)
    flags = RunFlags(model, limits.given(), again, not no_land, agent=agent, pr=pr)
    if rehearse:
        from delegate.cli.rehearsal import run_rehearsal

        run_rehearsal(repository, briefs[0], flags, json)
    elif is_batch:
        _run_batch(repository, batch.members_of(briefs, flags), staffing, flags, detach, json)
    elif staffing.attempts > 1:
        members = attempts.members_of(
            briefs[0], staffing.attempts, staffing.agent, staffing.model, flags
        )
        _run_batch(repository, members, staffing, flags, detach, json)
    else:
        _run_one(repository, briefs[0], flags, detach, json)


def _briefs(repository: Repository, given: list[Path], task: str | None) -> list[Path]:
    if bool(given) == (task is not None):
        raise InputError("Name a brief, or give --task TEXT, but not both.")
    if task is not None:
        return [save_task(repository, os.fsencode(task))]
    if given == [Path("-")]:
        return [save_task(repository, sys.stdin.buffer.read(MAX_BYTES + 1))]
    return [_path_of(repository, brief) for brief in given]


def _path_of(repository: Repository, brief: Path) -> Path:
    """A bare NAME, as the other commands take, stands for the brief of that name."""
    named = repository.root / BRIEFS / f"{brief}.md"
    return named if not os.path.lexists(brief) and os.path.isfile(named) else brief  # noqa: PTH113


def _run_one(
    repository: Repository, brief: Path, flags: RunFlags, detach: bool, json: bool
) -> None:
    with Foreground(detach, json) as view:
        result = control.run_brief(repository, brief, flags, view, view.started)
    if not view.was_started:
        note(f"{brief} has already landed. For a new run, add --again.")
    if isinstance(result, Journal):
        foreground.finish(repository, result, json, "landed" if flags.land else "ready")
    else:
        foreground.print_run(overview.describe_absent(name_of(brief.name), result), json)


def _run_batch(
    repository: Repository,
    members: list[batch.Member],
    staffing: Staffing,
    flags: RunFlags,
    detach: bool,
    json: bool,
) -> None:
    names, contest = [member.name for member in members], members[0].flags.lands_as
    for name in names if contest else []:
        holding.catch_up(repository, name, LiveView(True))
    is_open = any(not j.run.is_over for j in map(repository.latest, names) if j)
    is_decided = False
    if contest:
        path = members[0].path
        is_decided = bool(control.already_landed(repository, load_brief(path), path, flags))
        if is_decided and not is_open:
            return _run_one(repository, path, flags, detach, json)
    members = [] if is_decided else batch.prepare(repository, members, LiveView(True))
    foreground.stop_on_signals()
    if detach:
        log = repository.git_folder / "delegate" / "batches.log"
        foreground.detach(log, lambda pid: digest.print_started(names, pid, log, json))
    refused, was_stopped = batch.run_all(
        repository, members, staffing.jobs, lambda: LiveView(True), detach
    )
    if contest and flags.land and not was_stopped:
        with suppress(KeyboardInterrupt):  # The digest says how things stand.
            attempts.land_best(repository, names, LiveView(True))
    states = digest.print_digest(repository, names, refused, json)
    good = [
        state in ("landed", "proposed") or (state == "ready" and not flags.land) for state in states
    ]
    if not (any(good) if contest else all(good)):
        raise typer.Exit(1)
    return None
