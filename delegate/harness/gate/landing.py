"""Moving the base to a checked commit, by fast-forward, and no other branch."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from delegate.harness.gate import userfiles, writeup
from delegate.harness.state.decisions import NextStep, end, go
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import GitError
from delegate.runtime.git import Git
from delegate.runtime.templates import listed

# For how long the user's own git, or their editor's, may hold a lock.
PATIENCE_SECONDS = 5


def has_landed(space: Workspace) -> bool:
    commit = space.run.landing.commit
    tip = space.repository.git.resolve(space.run.base_ref)
    return bool(commit and tip and space.repository.git.is_ancestor(commit, tip))


def base_has_moved(space: Workspace) -> bool:
    return space.repository.tip_of(space.run) != space.run.landing.onto


def land(space: Workspace, lock: int) -> NextStep:
    obstacle = None if base_has_moved(space) else fast_forward(space, lock)
    if has_landed(space):
        return go("clearing")
    if obstacle and not base_has_moved(space):
        return replace(end("ready", obstacle), phase="checking")
    space.log.say(f"{space.run.branch} moved during the checks, so they run again")
    return go("checking")


def fast_forward(space: Workspace, lock: int) -> str | None:
    """Land the run's commit, or say what is in the way. git holds `lock` if we are killed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            _try_once(space, lock)
            return None
        except _InTheWay as obstacle:
            return str(obstacle)
        except GitError as error:
            may_pass = ".lock" in str(error) or isinstance(error, _Switched)
            if not may_pass or time.monotonic() > deadline:
                return f"git would not move `{space.run.branch}`: {' '.join(str(error).split())}"
        finally:
            userfiles.repair(space.repository)
        time.sleep(0.2)


class _Switched(GitError):
    pass


class _InTheWay(Exception):
    pass


def _try_once(space: Workspace, lock: int) -> None:
    userfiles.repair(space.repository)
    old, new = str(space.run.landing.onto), str(space.run.landing.commit)
    branch = f"refs/heads/{space.run.branch}"
    if (checkout := _checkout_of(space, branch)) is None:
        # Unlike `update-ref`, this refuses a branch that is being rebased or bisected.
        with space.repository.worktrees_lock.held():
            result = space.repository.git.attempt(
                *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head"),
                *("--no-recurse-submodules", ".", f"{new}:{branch}"),
                holding=[lock],
            )
        if result.returncode:
            raise (_Switched if _checkout_of(space, branch) else GitError)(result.stderr)
        return
    # Not `git merge`, which moves whichever branch is checked out by the time it runs.
    with checkout.moving(branch, old, new, f"delegate: land {space.run.name}", [lock]):
        if checkout.branch() != branch:
            raise _Switched("The checkout changed its branch.")
        if begun := userfiles.unfinished_command(checkout):
            raise _InTheWay(f"A {begun} is under way in {checkout.folder}.")
        if overlap := userfiles.in_the_way(checkout, new, writeup.brief_path(space.run)):
            raise _InTheWay(
                f"Uncommitted changes in {checkout.folder} are in the way: {listed(overlap)}."
            )
        userfiles.update(space.repository, checkout, old, new, lock)


def recover(space: Workspace) -> None:
    """Tidy up after a fast-forward that was killed along with us, so that it can be repeated."""
    branch = f"refs/heads/{space.run.branch}"
    git = _checkout_of(space, branch) or space.repository.git
    if not _git_runs_in(git.folder):
        for name in ("index", "HEAD", "ORIG_HEAD", branch, "reftable/tables.list"):
            lock = git.own_path(f"{name}.lock")
            with suppress(FileNotFoundError, NotADirectoryError):
                if lock.stat().st_mtime >= space.run.landing.began - 1:
                    lock.unlink()
    userfiles.repair(space.repository)


def _checkout_of(space: Workspace, branch: str) -> Git | None:
    with space.repository.worktrees_lock.held():
        folder = space.repository.git.checkouts().get(branch)
    return space.repository.git_in(folder) if folder else None


def _git_runs_in(folder: Path) -> bool:
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] == "git" and Path(process.cwd()) == folder:
                return True
    return False
