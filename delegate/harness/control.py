"""What a person can do to a run: start or continue it, speak to it, land it, discard it."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from delegate.harness import inbox, preflight, runner, sandbox, shared, summary, waitlist
from delegate.harness.brief import Brief, load_brief, parse_brief
from delegate.harness.config import FILE, Config, load_config
from delegate.harness.guards import covers
from delegate.harness.job import Job, Viewer
from delegate.harness.journal import Journal, Run
from delegate.harness.names import name_of
from delegate.harness.opencode import launch
from delegate.harness.repository import WORKTREES, Repository
from delegate.runtime.errors import BusyError, InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.templates import listed, render

BRIEF_SNAPSHOT = "brief.md"
CONFIG_SNAPSHOT = "config.json"
_ATTACHED = "A person opened the conversation while the run was stopped, outside its limits."


@dataclass(frozen=True)
class Order:
    """What the flags of `delegate run` ask for."""

    model: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    again: bool = False
    land: bool = True
    batch: list[str] = field(default_factory=list)
    lands_as: str | None = None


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
    earlier = repository.latest(brief.name)
    is_unfinished = earlier and not earlier.run.is_over and not _starts_over(earlier.run, order)
    config = (
        _config_of(repository, earlier)
        if earlier and is_unfinished
        else load_config(repository.root)
    )
    path = path.parent.resolve() / path.name
    if not order.again and (landed := preflight.landed(repository, brief.name, path)):
        return landed
    preflight.require_ready(repository, brief, config, order.again)
    links = shared.sources(repository.root, config)

    with _holding(repository, brief.name):
        if not order.again and (landed := preflight.landed(repository, brief.name, path)):
            return landed
        journal = repository.latest(brief.name)
        if journal and not journal.run.is_over and _starts_over(journal.run, order):
            _discard(_job_of(repository, journal, viewer))
        is_new = journal is None or journal.run.is_over
        if journal is None or is_new:
            journal = begin(repository, brief, config, repository.relative(path), order.again)
        job = Job(repository.of(journal.run), journal, brief, config, viewer, links)
        for text in notes_on_start(repository, job) if is_new else []:
            job.say(text)
        carry_on(job, order, started)
        return journal


def begin(
    repository: Repository, brief: Brief, config: Config, path: str, again: bool = False
) -> Journal:
    """The journal of a new run."""
    branch = repository.current_branch()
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
        again=again,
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


def say(
    repository: Repository, name: str, text: str, viewer: Viewer, started: Callable[[Job], None]
) -> Journal:
    """Get `text` to the agent. A run that nobody holds is continued, and `started` is called."""
    journal = repository.find(name)
    if journal.run.is_over or journal.run.phase == "clearing":
        raise InputError(f"{name} is over, so no agent is left to hear it. Write a new brief.")
    if not text.strip():
        raise InputError("The message is empty. Give the text after the run's name.")
    is_held = repository.run_lock(journal.run.name).holder()
    if is_held and journal.run.outcome:
        raise BusyError(
            f"{name} is open in `delegate attach`, or is being ranked. Try again later."
        )
    inbox.post(journal.folder, text)
    if is_held:
        return journal
    with taking(repository, name, viewer) as job:
        preflight.require_machine(job.repository, job.config)
        # A run that was told not to land, as an attempt is, must not land by being spoken to.
        order = Order(land=job.run.may_land)
        if job.run.phase in ("checking", "reviewing"):
            job.journal.record(phase="working")
        carry_on(job, order, started)
        return job.journal


def attach(repository: Repository, name: str, viewer: Viewer) -> int:
    """Open the run's conversation in opencode, and return its exit code."""
    journal = repository.find(name)
    run = journal.run
    if run.is_over or run.session is None:
        raise InputError(
            f"{name} has no conversation to join. Read it with `delegate logs {name}`."
        )
    worktree = repository.of(run).root / WORKTREES / run.name
    if not repository.run_lock(run.name).holder():
        with taking(repository, name, viewer) as job:
            if _ATTACHED not in job.run.warnings:
                job.warn(_ATTACHED)
            return launch.open_conversation(journal.folder, worktree, run.session, is_live=False)
    if not (journal.folder / "server.json").exists():
        raise BusyError(f"{name} is {run.phase}, with no agent at work. Try again in a while.")
    return launch.open_conversation(journal.folder, worktree, run.session, is_live=True)


def land(repository: Repository, name: str, summary_only: bool, viewer: Viewer) -> Journal:
    """Check and land what the worktree holds now, without the agent."""
    repository.require_identity()
    with taking(repository, name, viewer) as job:
        preflight.require_sandbox(job.config)
        if job.run.outcome == "discarded" or _is_being_discarded(job.run):
            raise InputError(f"{name} was discarded. Its work is under {job.ref('work')}.")
        if job.run.outcome == "landed":
            return job.journal
        if job.run.lands_as and (winner := _landed_rival(job)):
            raise InputError(f"{winner} has landed in its place. Use `delegate discard {name}`.")
        if job.run.phase not in ("landing", "clearing"):
            _require_summary(job, summary_only)
            phase = "merging" if job.run.phase == "merging" else "checking"
            job.journal.record(phase=phase, summary_only=summary_only, outcome=None)
        job.journal.record(outcome=None, reason="")
        runner.advance(job, runner.Allowed(agent=False))
        return job.journal


def discard(repository: Repository, name: str, viewer: Viewer) -> Journal:
    waitlist.strike_off(repository, name_of(name))
    with taking(repository, name, viewer) as job:
        if job.run.outcome == "landed":
            raise InputError(f"{name} has landed. Undo it with `git revert {job.run.commit}`.")
        if not job.run.is_over:
            _discard(job)
        return job.journal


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


@contextmanager
def _holding(repository: Repository, name: str) -> Iterator[None]:
    lock = repository.run_lock(name)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.held(patience=0.5))  # `ls` holds it for an instant.
        except BusyError:
            raise BusyError(
                f"{name} is already running, in process {lock.holder()}. Follow it with "
                f"`delegate logs -f {name}`, or stop it with `delegate stop {name}`."
            ) from None
        yield


def _job_of(repository: Repository, journal: Journal, viewer: Viewer) -> Job:
    repository, snapshot = repository.of(journal.run), journal.folder / BRIEF_SNAPSHOT
    brief = parse_brief(snapshot.read_bytes().decode(), journal.run.name, snapshot)
    config = _config_of(repository, journal)
    return Job(repository, journal, brief, config, viewer, shared.sources(repository.root, config))


def _landed_rival(job: Job) -> str | None:
    journals = map(job.repository.latest, job.run.batch)
    return next((j.run.name for j in journals if j and j.run.outcome == "landed"), None)


def _require_summary(job: Job, summary_only: bool) -> None:
    # After a run was continued, its earlier summary is still good as a negative result.
    stale = "" if summary_only and job.run.session else job.run.stale_summary
    written, name = summary.read_summary(job.worktree, stale), job.run.name
    path = job.repository.relative(job.worktree / summary.FILE)
    if job.run.phase in ("creating", "preparing") or written.problems:
        raise InputError(
            f"{name} has no summary to land. {' '.join(written.problems)} Write {path}, or let "
            "the agent continue with `delegate run`."
        )
    if written.status != "done" and not summary_only:
        raise InputError(
            f"{name} is {written.status}, not done. Keep its summary with `delegate land {name} "
            f"--summary-only`, or finish the work and set `Status: done` in {path}."
        )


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
    return _is_being_discarded(run) or (order.again and not was_cut_short)


def _is_being_discarded(run: Run) -> bool:
    return run.phase == "clearing" and run.commit is None


def _discard(job: Job) -> None:
    if job.run.phase == "landing" or job.worktree.exists():
        runner.recover(job)  # It may turn out to have landed.
    if job.run.phase != "clearing":
        job.journal.record(phase="clearing", commit=None, checked=None, outcome=None)
    job.journal.record(outcome=None, reason="")
    runner.advance(job, runner.Allowed(agent=False, landing=False))
    if job.run.outcome == "discarded" and job.repository.git.resolve(job.ref("work")):
        job.say(f"Discarded {job.run.name}. `git show {job.ref('work')}` has its work.")
