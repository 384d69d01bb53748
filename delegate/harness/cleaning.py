"""`delegate clean`: what uses the disk, and which of it nothing needs."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.backends.protocol import SESSIONS
from delegate.harness.orders import holding
from delegate.harness.state import reserve
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import Repository
from delegate.harness.workspace import space, worktree
from delegate.research.actions.leftovers import steps_in_use
from delegate.research.checkout import Checkout
from delegate.runtime.errors import BusyError
from delegate.runtime.files import cache_folder, remove_tree
from delegate.runtime.locks import Lock

UNUSED_BUILD_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Room:
    what: str
    path: Path
    bytes: int
    kept_because: str
    """Empty if nothing needs it."""


def clean(repository: Repository, with_backups: bool, is_dry: bool) -> list[Room]:
    """Everything is looked at, and removed, under the lock of whatever could be using it."""
    found = []
    if not is_dry:
        reserve.release_if_needed(repository)
        for name in repository.names():
            holding.catch_up(repository, name, lambda journal, entry: None)
    for room in _survey(repository, with_backups, is_dry):
        if not (room.kept_because or is_dry):
            remove_tree(room.path)
        found.append(room)
    return [room for room in found if room.bytes]


def _survey(repository: Repository, with_backups: bool, is_dry: bool) -> Iterator[Room]:
    for name in repository.names():
        for is_free in _if_free(repository.run_lock(name)):
            for journal in repository.runs_of(name):
                yield from _of_run(repository, journal, is_free, with_backups)
                if with_backups and journal.run.is_over and not is_dry:
                    for ref in repository.git.refs(journal.run.ref("")):
                        repository.git("update-ref", "-d", ref)
    yield from _of_store(repository)
    for folder in filter(Path.is_dir, (cache_folder() / "rehearsals").glob("*")):
        for is_free in _if_free(Lock(folder.with_suffix(".lock"))):
            yield _room("rehearsals", folder, "" if is_free else "in use")
    for folder in filter(Path.is_dir, (cache_folder() / "builds").glob("*")):
        lock = folder.with_suffix(".lock")  # Each use writes to it.
        is_recent = lock.exists() and time.time() - lock.stat().st_mtime < UNUSED_BUILD_SECONDS
        yield _room("builds of commits", folder, "used this week" if is_recent else "")


def _of_run(
    repository: Repository, journal: Journal, is_free: bool, with_backups: bool
) -> Iterator[Room]:
    run, folder = journal.run, journal.folder
    unfinished = "" if run.is_over else "the run can go on. `delegate discard NAME` ends it"
    checkouts = space.checkouts_of(repository.of(run), run)
    yield _room("clean checkouts", checkouts, "" if is_free else "in use")
    if not run.is_over:
        yield _room("worktrees", repository.of(run).worktree(run.name), unfinished)
    for name in (space.SANDBOXES, *SESSIONS):
        yield _room("agents' homes and sessions", folder / name, unfinished)
    precious = unfinished or (
        "" if with_backups else "they exist nowhere else. --backups frees them"
    )
    for name in (space.OUTPUTS, worktree.WHOLE, "shared"):
        yield _room("outputs that were set aside", folder / name, precious)


def _of_store(repository: Repository) -> Iterator[Room]:
    checkout = Checkout.around(repository.root)
    store = checkout.store()
    if store.is_remote:
        return
    steps = store.local("steps")
    if not steps.is_dir():
        return
    why_needed = steps_in_use(checkout)
    held = ""
    if not steps.is_relative_to(repository.git_folder):
        held = "other repositories may share this store"
    latest = filter(None, map(repository.latest, repository.names()))
    if any(each.run.study.fingerprint and not each.run.is_over for each in latest):
        held = "a run's study can go on"
    for folder in filter(Path.is_dir, steps.iterdir()):
        for is_free in _if_free(Lock(folder / "lock")):
            why = why_needed(folder.name) or held or ("" if is_free else "in use")
            yield _room("results of steps", folder, why)


def _if_free(lock: Lock) -> Iterator[bool]:
    """Yields once, and holds the lock meanwhile if it can."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.held(patience=0))
        except BusyError:
            yield False
        else:
            yield True


def _room(what: str, path: Path, kept_because: str) -> Room:
    total = 0
    for parent, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                # A file with other names, as uv links from its cache, frees nothing.
                status = Path(parent, name).lstat()
                total += status.st_size if status.st_nlink == 1 else 0
    return Room(what, path, total, kept_because)
