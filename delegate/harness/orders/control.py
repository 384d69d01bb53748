"""Taking hold of a run, to start it or to continue it."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from delegate.harness import runner
from delegate.harness.config import FILE, Config, load_config
from delegate.harness.isolation import sandbox
from delegate.harness.orders import preflight
from delegate.harness.state import waitlist
from delegate.harness.state.job import Job, Viewer
from delegate.harness.state.journal import BRIEF_SNAPSHOT, CONFIG_SNAPSHOT, Journal, Run
from delegate.harness.state.repository import Repository
from delegate.harness.terms import summary
from delegate.harness.terms.brief import Brief, load_brief, parse_brief
from delegate.harness.terms.guards import covers
from delegate.harness.workspace import shared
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


def run_brief(
    repository: Repository,
    path: Path,
    order: Order,
    viewer: Viewer,
    started: Callable[[Job], None] = lambda job: None,
    brief: Brief | None = None,
) -> Journal | str:
    """Take a brief as far as it goes. If only a summary shows that it has landed, its path.

    `started` is called once the run is ours, before the first step.
    """
    brief = brief or load_brief(path)
    path = path.parent.resolve() / path.name
    if not order.again and (landed := preflight.landed(repository, brief.name, path)):
        return landed
    earlier = repository.latest(brief.name)
    if earlier and not earlier.run.is_over and not _starts_over(earlier.run, order):
        config, branch = _config_of(repository, earlier), earlier.run.branch
    else:
        config = order.config or load_config(repository.root)
        branch = order.branch or repository.current_branch()
    preflight.require_ready(repository, brief, config)
    links = shared.sources(repository.root, config)

    with _holding(repository, brief.name):
        if not order.again and (landed := preflight.landed(repository, brief.name, path)):
            return landed
        journal = repository.latest(brief.name)
        if journal and not journal.run.is_over and _starts_over(journal.run, order):
            give_up(_job_of(repository, journal, viewer))
        is_new = journal is None or journal.run.is_over
        if journal is None or is_new:
            journal = begin(repository, brief, config, repository.relative(path), branch)
        journal.record(
            brief=repository.relative(path), again=order.again if is_new else journal.run.again
        )
        job = Job(repository.of(journal.run), journal, brief, config, viewer, links)
        for text in notes_on_start(repository, job) if is_new else []:
            job.say(text)
        carry_on(job, order, started)
        return journal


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


def carry_on(job: Job, order: Order, started: Callable[[Job], None] = lambda job: None) -> None:
    run = job.run
    changes: dict[str, object] = {
        "model": order.model or run.model,
        "limits": run.limits | order.limits,
        "may_land": order.land,
        "batch": order.batch or run.batch,
        "lands_as": order.lands_as or run.lands_as,
    }
    if run.outcome in ("partial", "blocked"):
        changes["stale_summary"] = summary.stamp(job.worktree)
    if run.summary_only and run.outcome == "failed":
        changes |= {"summary_only": False, "phase": "working"}
    snapshot = job.folder / BRIEF_SNAPSHOT
    before = parse_brief(snapshot.read_bytes().decode(), run.name, snapshot)
    has_begun = run.phase not in ("creating", "preparing")
    if before.body != job.brief.body and has_begun and run.phase not in ("landing", "clearing"):
        pending = run.prompt or render("interrupted.md")
        changes["prompt"] = render("revised.md", pending=pending, body=job.brief.body)
        changes["stale_summary"] = summary.stamp(job.worktree)
        changes |= {"approved": None} | ({} if run.phase == "merging" else {"phase": "working"})
    job.journal.record(outcome=None, reason="", **changes)
    waitlist.strike_off(job.repository, run.name)
    if before.text != job.brief.text:
        write_atomically(snapshot, job.brief.text)
        job.say("The brief has changed, and its new text applies from here on.")
    started(job)
    runner.advance(job, runner.Allowed(landing=order.land))


@contextmanager
def taking(repository: Repository, name: str, viewer: Viewer) -> Iterator[Job]:
    """An existing run, on the brief as it last read it."""
    name = repository.find(name).run.name
    with _holding(repository, name):
        yield _job_of(repository, repository.find(name), viewer)


def notes_on_start(repository: Repository, job: Job) -> Iterator[str]:
    yield from job.brief.notes
    reachable = [FILE, job.run.brief, *job.shared]
    lacking = [
        file
        for file in repository.uncommitted()
        if not any(f"{file}/".startswith(f"{other}/") for other in reachable)
    ]
    if lacking:
        yield f"The worktree will lack your uncommitted changes to {listed(lacking)}."
    tracked = job.repository.git.paths("ls-tree", "-r", "--name-only", job.run.base)
    guarded = [*job.config.protected, *job.brief.terms.protected]
    if idle := [each for each in guarded if not any(covers(each, file) for file in tracked)]:
        yield f"Protected, but matching no committed file: {listed(idle)}."
    if not job.checks:
        yield "No checks are configured, so nothing will verify the work."
    if not job.is_confined:
        why = 'sandbox = "off"' if job.config.sandbox == "off" else sandbox.obstacle()
        yield f"This run is unconfined ({why}): the agent can write wherever you can."


def _holding(repository: Repository, name: str) -> AbstractContextManager[None]:
    return repository.run_lock(name).held_or_refused(
        lambda pid: (
            f"{name} is already running, in process {pid}. Follow it with "
            f"`delegate logs -f {name}`, or stop it with `delegate stop {name}`."
        )
    )


def _job_of(repository: Repository, journal: Journal, viewer: Viewer) -> Job:
    repository, snapshot = repository.of(journal.run), journal.folder / BRIEF_SNAPSHOT
    brief = parse_brief(snapshot.read_bytes().decode(), journal.run.name, snapshot)
    config = _config_of(repository, journal)
    return Job(repository, journal, brief, config, viewer, shared.sources(repository.root, config))


def _config_of(repository: Repository, journal: Journal) -> Config:
    """Another branch's delegate.toml, or its lack of one, must not loosen a run's checks."""
    checkout, snapshot = repository.of(journal.run), journal.folder / CONFIG_SNAPSHOT
    if checkout.git.ask("symbolic-ref", "--quiet", "HEAD") != f"refs/heads/{journal.run.branch}":
        return Config.model_validate_json(snapshot.read_bytes())
    config = load_config(checkout.root)
    write_atomically(snapshot, config.model_dump_json(exclude_unset=True))
    return config


def _starts_over(run: Run, order: Order) -> bool:
    """The same command continues a run that was cut short, even if it says --again."""
    was_cut_short = run.again and run.outcome in (None, "stopped", "failed", "limit")
    return is_being_discarded(run) or (order.again and not was_cut_short)


def is_being_discarded(run: Run) -> bool:
    return run.phase == "clearing" and run.commit is None


def give_up(job: Job) -> None:
    if job.run.phase == "landing" or job.worktree.exists():
        runner.recover(job)  # It may turn out to have landed.
    if job.run.phase != "clearing":
        job.journal.record(phase="clearing", commit=None, checked=None, outcome=None)
    job.journal.record(outcome=None, reason="")
    runner.advance(job, runner.Allowed(agent=False, landing=False))
    if job.run.outcome == "discarded" and job.repository.git.resolve(job.ref("work")):
        job.say(f"Discarded {job.run.name}. `git show {job.ref('work')}` has its work.")
