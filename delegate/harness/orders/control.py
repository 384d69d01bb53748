"""Starting a run, or continuing it."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from delegate.harness import runner
from delegate.harness.config import FILE, Config
from delegate.harness.gate import writeup
from delegate.harness.orders import holding, preflight, reading
from delegate.harness.orders.earlier import account_of_earlier
from delegate.harness.runner import HeldRun
from delegate.harness.state import reserve, waitlist
from delegate.harness.state.decisions import Allowed
from delegate.harness.state.journal import BRIEF_SNAPSHOT, CONFIG_SNAPSHOT, EARLIER, Journal
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Order, Run, WorkingFiles, ref_of_base
from delegate.harness.terms.brief import Brief, load_brief
from delegate.harness.terms.guards import covers
from delegate.harness.terms.names import name_of
from delegate.harness.workspace import boundary, worktree
from delegate.harness.workspace.worktree import UnfitRepositoryError
from delegate.research.layout import BRIEFS
from delegate.runtime.files import remove_tree, write_atomically
from delegate.runtime.templates import listed


@dataclass(frozen=True)
class RunFlags:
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
    agent: str | None = None
    pr: bool | None = None
    """None leaves it to an earlier command, or to the repository's settings."""
    follow_up: str | None = None

    def staffing(self, earlier: Order | None) -> tuple[str | None, str | None]:
        """The agent and the model, with what an earlier command gave the same run."""
        if earlier is None or self.agent not in (None, earlier.agent):
            return self.agent, self.model
        return earlier.agent, self.model or earlier.model


def run_brief(
    repository: Repository,
    path: Path,
    flags: RunFlags,
    viewer: Viewer,
    started: Callable[[HeldRun], None] = lambda held: None,
    brief: Brief | None = None,
) -> Journal | str:
    """Take a brief as far as it goes. If only a summary shows that it has landed, its path.

    `started` is called once the run is ours, before the first step.
    """
    brief = brief or load_brief(path)
    path = path.parent.resolve() / path.name
    for name in [brief.name, *map(name_of, brief.settings.after)]:
        holding.catch_up(repository, name, viewer)
    if landed := already_landed(repository, brief, path, flags):
        return landed
    earlier = repository.latest(brief.name)
    unfinished = earlier if earlier and not earlier.run.is_over else None
    staffing = flags.staffing(None)
    if unfinished and not _starts_over(unfinished.run, flags):
        config, branch = reading.config_of(repository, unfinished), unfinished.run.branch
        brief = reading.brief_of(repository, unfinished, brief)
        staffing = flags.staffing(unfinished.run.order)
    else:
        config = flags.config or reading.config_for_new_run(repository, unfinished)
        branch = flags.branch or repository.current_branch()
    remote = preflight.remote_for(repository, config, branch, flags.pr, unfinished)
    preflight.require_ready(repository, brief, config, staffing, ref_of_base(branch, remote))

    with holding.locked(repository, brief.name):
        if landed := already_landed(repository, brief, path, flags):
            return landed
        journal = repository.latest(brief.name)
        if journal and not journal.run.is_over and _starts_over(journal.run, flags):
            give_up(holding.as_it_was(repository, journal, viewer))
        is_new = journal is None or journal.run.is_over
        if journal is None or is_new:
            first = Order(
                repository.relative(path),
                again=flags.again,
                remote=remote,
                follow_up=flags.follow_up,
            )
            journal = begin(repository, brief, config, first, branch)
        remember_flags(journal, flags, repository.relative(path), remote)
        held = holding.assemble(repository, journal, brief, config, viewer)
        try:
            if is_new:
                with worktree.refusing_broken_filters(held.space):
                    for text in notes_on_start(held.space.repository, held):
                        held.log.say(text)
            carry_on(held, started)
        except UnfitRepositoryError:
            writeup.open_path(held.space).unlink(missing_ok=True)
            remove_tree(journal.folder)
            raise
        return journal


def already_landed(
    repository: Repository, brief: Brief, path: Path, flags: RunFlags
) -> Journal | str | None:
    """A brief that is named itself has work to do again once its text has changed."""
    landed = None if flags.again else preflight.landed(repository, brief.name, path)
    is_revised = landed and flags.is_named and preflight.is_revised(repository, brief, landed)
    return None if is_revised else landed


def follow_up(
    repository: Repository, name: str, text: str, viewer: Viewer, started: Callable[[HeldRun], None]
) -> Journal:
    """A new run of a brief that has landed, staffed and limited as the last one was."""
    path, brief, flags = repository.root / BRIEFS / f"{name}.md", None, RunFlags()
    if journal := repository.latest(name) or repository.winning_attempt(name):
        order = journal.run.order
        brief = replace(reading.last_brief(journal), name=order.lands_as or name)
        path = repository.of(journal.run).root / order.brief
        flags = RunFlags(
            order.model, order.limits, agent=order.agent, pr=bool(order.remote) or None
        )
    flags = replace(flags, again=True, follow_up=text)
    result = run_brief(repository, path, flags, viewer, started, brief)
    assert isinstance(result, Journal)
    return result


def begin(
    repository: Repository, brief: Brief, config: Config, order: Order, branch: str
) -> Journal:
    """The journal of a new run."""
    number = earlier.run.number + 1 if (earlier := repository.latest(brief.name)) else 1
    while repository.git.refs(f"refs/delegate/{brief.name}/{number}/"):  # Its folder was deleted.
        number += 1
    folder = repository.folder_of(brief.name) / str(number)
    repository.exclude_our_folders()
    reserve.keep(repository)
    write_atomically(folder / EARLIER, account_of_earlier(repository, brief))
    write_atomically(folder / BRIEF_SNAPSHOT, brief.text)
    write_atomically(folder / CONFIG_SNAPSHOT, config.model_dump_json(exclude_unset=True))
    run = Run(
        name=brief.name,
        number=number,
        checkout=os.path.relpath(repository.root, repository.git_folder),
        branch=branch,
        owner=secrets.token_hex(8),
        started=time.time(),
        order=order,
        files=WorkingFiles(repository.tip(branch, order.remote)),
    )
    return Journal.create(folder, run)


def remember_flags(journal: Journal, flags: RunFlags, path: str, remote: str | None) -> None:
    """Before the terms are resolved, which the flags of earlier commands take part in."""
    order = journal.run.order
    agent, model = flags.staffing(order)
    journal.record(
        replace(
            order,
            brief=path,
            remote=remote,
            agent=agent,
            model=model,
            limits=order.limits | flags.limits,
            may_land=flags.land,
            batch=flags.batch or order.batch,
            lands_as=flags.lands_as or order.lands_as,
        )
    )


def carry_on(
    held: HeldRun, started: Callable[[HeldRun], None] = lambda held: None, has_message: bool = False
) -> None:
    log, brief, before = held.log, held.terms.brief, reading.last_brief(held.log.journal)
    runner.reopen(held, None if before.body == brief.body else brief.body, has_message)
    waitlist.strike_off(held.space.repository, log.run.name)
    if before.text != brief.text:
        write_atomically(log.folder / BRIEF_SNAPSHOT, brief.text)
        log.say("The brief has changed, and its new text applies from here on.")
    reserve.keep(held.space.repository)
    started(held)
    runner.advance(held, Allowed(landing=log.run.order.may_land))


def notes_on_start(users: Repository, held: HeldRun) -> Iterator[str]:
    terms, run = held.terms, held.log.run
    yield from terms.brief.notes
    reachable = [FILE, run.order.brief, *terms.shared]
    lacking = [
        file
        for file in users.uncommitted()
        if not any(f"{file}/".startswith(f"{other}/") for other in reachable)
    ]
    if lacking:
        yield f"The worktree will lack your uncommitted changes to {listed(lacking)}."
    if run.order.remote and users.git.commits(f"{run.base_ref}..refs/heads/{run.branch}"):
        yield f"The worktree will lack the commits that you have not pushed to {run.order.remote}."
    tracked = held.space.repository.git.entries(run.base)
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


def _starts_over(run: Run, flags: RunFlags) -> bool:
    """The same command continues a run that was cut short, even if it says --again."""
    was_cut_short = run.order.again and run.outcome in (None, "stopped", "failed", "limit")
    return runner.is_being_discarded(run) or (flags.again and not was_cut_short)


def give_up(held: HeldRun) -> None:
    runner.discard(held)
    run = held.log.run
    if run.outcome == "discarded" and held.space.repository.git.resolve(run.ref("work")):
        held.log.say(f"Discarded {run.name}. `git show {run.ref('work')}` has its work.")
    if run.outcome == "discarded" and run.proposal.address:
        held.log.say(f"Its pull request stays as it is: {run.proposal.address}")
