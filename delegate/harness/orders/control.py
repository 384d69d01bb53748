"""Starting a run, or continuing it."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from delegate.harness import runner
from delegate.harness.config import FILE, Config
from delegate.harness.orders import holding, preflight, reading
from delegate.harness.runner import HeldRun
from delegate.harness.state import waitlist
from delegate.harness.state.decisions import Allowed
from delegate.harness.state.journal import BRIEF_SNAPSHOT, CONFIG_SNAPSHOT, Journal, Run
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.terms import summary
from delegate.harness.terms.brief import Brief, load_brief
from delegate.harness.terms.guards import covers
from delegate.harness.workspace import boundary
from delegate.runtime.files import write_atomically
from delegate.runtime.templates import listed, render


@dataclass(frozen=True)
class Order:
    """What the flags of `delegate run` ask for."""

    model: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    again: bool = False
    land: bool = True
    batch: list[str] = field(default_factory=list)
    lands_as: str | None = None
    branch: str | None = None
    """The base of a new run, if not the branch that is checked out when it begins."""
    config: Config | None = None
    """That branch's."""
    is_named: bool = True
    """Whether the brief was named itself, and not by its folder."""


def run_brief(
    repository: Repository,
    path: Path,
    order: Order,
    viewer: Viewer,
    started: Callable[[HeldRun], None] = lambda held: None,
    brief: Brief | None = None,
) -> Journal | str:
    """Take a brief as far as it goes. If only a summary shows that it has landed, its path.

    `started` is called once the run is ours, before the first step.
    """
    brief = brief or load_brief(path)
    path = path.parent.resolve() / path.name
    if landed := already_landed(repository, brief, path, order):
        return landed
    earlier = repository.latest(brief.name)
    unfinished = earlier if earlier and not earlier.run.is_over else None
    model = order.model
    if unfinished and not _starts_over(unfinished.run, order):
        config, branch = reading.config_of(repository, unfinished), unfinished.run.branch
        brief, model = (
            reading.brief_of(repository, unfinished, brief),
            model or unfinished.run.model,
        )
    else:
        config = order.config or reading.config_for_new_run(repository, unfinished)
        branch = order.branch or repository.current_branch()
    preflight.require_ready(repository, brief, config, model)

    with holding.locked(repository, brief.name):
        if landed := already_landed(repository, brief, path, order):
            return landed
        journal = repository.latest(brief.name)
        if journal and not journal.run.is_over and _starts_over(journal.run, order):
            give_up(holding.as_it_was(repository, journal, viewer))
        is_new = journal is None or journal.run.is_over
        if journal is None or is_new:
            journal = begin(repository, brief, config, repository.relative(path), branch)
        journal.record(
            brief=repository.relative(path), again=order.again if is_new else journal.run.again
        )
        take_order(journal, order)
        held = holding.assemble(repository, journal, brief, config, viewer)
        for text in notes_on_start(held.space.repository, held) if is_new else []:
            held.log.say(text)
        carry_on(held, started)
        return journal


def already_landed(
    repository: Repository, brief: Brief, path: Path, order: Order
) -> Journal | str | None:
    """A brief that is named itself has work to do again once its text has changed."""
    landed = None if order.again else preflight.landed(repository, brief.name, path)
    is_revised = landed and order.is_named and preflight.is_revised(repository, brief, landed)
    return None if is_revised else landed


def begin(repository: Repository, brief: Brief, config: Config, path: str, branch: str) -> Journal:
    """The journal of a new run."""
    number = earlier.run.number + 1 if (earlier := repository.latest(brief.name)) else 1
    folder = repository.folder_of(brief.name) / str(number)
    repository.exclude_our_folders()
    write_atomically(folder / BRIEF_SNAPSHOT, brief.text)
    write_atomically(folder / CONFIG_SNAPSHOT, config.model_dump_json(exclude_unset=True))
    run = Run(
        name=brief.name,
        number=number,
        brief=path,
        checkout=os.path.relpath(repository.root, repository.git_folder),
        branch=branch,
        base=repository.tip(branch),
        owner=secrets.token_hex(8),
        started=time.time(),
    )
    return Journal.create(folder, run)


def take_order(journal: Journal, order: Order) -> None:
    """Flags are remembered, so they come before the terms are resolved."""
    run = journal.run
    journal.record(
        model=order.model or run.model,
        limits=run.limits | order.limits,
        may_land=order.land,
        batch=order.batch or run.batch,
        lands_as=order.lands_as or run.lands_as,
    )


def carry_on(held: HeldRun, started: Callable[[HeldRun], None] = lambda held: None) -> None:
    log, brief, run = held.log, held.terms.brief, held.log.run
    changes: dict[str, object] = {}
    if run.outcome in ("partial", "blocked"):
        changes["stale_summary"] = summary.stamp(held.space.worktree)
    if run.summary_only and run.outcome == "failed":
        changes.update(summary_only=False, phase="working")
    before = reading.last_brief(log.journal)
    if before.body != brief.body and run.phase not in (
        "creating",
        "preparing",
        "landing",
        "clearing",
    ):
        changes.update(
            prompt=render(
                "revised.md", pending=run.prompt or render("interrupted.md"), body=brief.body
            ),
            stale_summary=summary.stamp(held.space.worktree),
            approved=None,
            phase="merging" if run.phase == "merging" else "working",
        )
    log.record(outcome=None, reason="", **changes)
    waitlist.strike_off(held.space.repository, run.name)
    if before.text != brief.text:
        write_atomically(log.folder / BRIEF_SNAPSHOT, brief.text)
        log.say("The brief has changed, and its new text applies from here on.")
    started(held)
    runner.advance(held, Allowed(landing=run.may_land))


def notes_on_start(users: Repository, held: HeldRun) -> Iterator[str]:
    terms, run = held.terms, held.log.run
    yield from terms.brief.notes
    reachable = [FILE, run.brief, *terms.shared]
    lacking = [
        file
        for file in users.uncommitted()
        if not any(f"{file}/".startswith(f"{other}/") for other in reachable)
    ]
    if lacking:
        yield f"The worktree will lack your uncommitted changes to {listed(lacking)}."
    tracked = held.space.repository.git.paths("ls-tree", "-r", "--name-only", run.base)
    guarded = [*terms.config.protected, *terms.brief.settings.protected]
    if idle := [each for each in guarded if not any(covers(each, file) for file in tracked)]:
        yield f"Protected, but matching no committed file: {listed(idle)}."
    if absent := [str(path) for path in held.space.opened.readable if not os.path.exists(path)]:  # noqa: PTH110
        yield f"Under `readable`, but not there: {listed(absent)}. It takes no patterns."
    if unset := [name for name in terms.config.pass_env if name not in os.environ]:
        yield f"Under `pass_env`, but not set: {listed(unset)}."
    if not terms.checks:
        yield "No checks are configured, so nothing will verify the work."
    if not held.space.shell.policy.is_confined:
        why = boundary.why_unconfined(terms.config)
        yield f"This run is unconfined ({why}): its code can read and write all that you can."


def _starts_over(run: Run, order: Order) -> bool:
    """The same command continues a run that was cut short, even if it says --again."""
    was_cut_short = run.again and run.outcome in (None, "stopped", "failed", "limit")
    return is_being_discarded(run) or (order.again and not was_cut_short)


def is_being_discarded(run: Run) -> bool:
    return run.phase == "clearing" and run.commit is None


def give_up(held: HeldRun) -> None:
    space, log = held.space, held.log
    if log.run.phase == "landing" or space.worktree.exists():
        runner.recover(held)  # It may turn out to have landed.
    if log.run.phase != "clearing":
        log.record(phase="clearing", commit=None, checked=None, outcome=None)
    log.record(outcome=None, reason="")
    runner.advance(held, Allowed(agent=False, landing=False))
    if log.run.outcome == "discarded" and space.repository.git.resolve(log.run.ref("work")):
        log.say(f"Discarded {log.run.name}. `git show {log.run.ref('work')}` has its work.")
