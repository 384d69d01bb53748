"""Moving the base to a checked commit, by fast-forward, without touching the user's own work."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from delegate.harness.state.decisions import NextStep, end, go
from delegate.harness.workspace.space import Workspace
from delegate.runtime.git import Git
from delegate.runtime.templates import listed


def has_landed(space: Workspace) -> bool:
    commit = space.run.landing.commit
    tip = space.repository.git.resolve(f"refs/heads/{space.run.branch}")
    return bool(commit and tip and space.repository.git.is_ancestor(commit, tip))


def base_has_moved(space: Workspace) -> bool:
    return space.repository.tip(space.run.branch) != space.run.landing.onto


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
    commit, branch = str(space.run.landing.commit), f"refs/heads/{space.run.branch}"
    checkout = _checkout_of(space, branch)
    if checkout is None:
        with space.repository.worktrees_lock.held():
            result = space.repository.git.attempt(
                *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head"),
                *("--no-recurse-submodules", ".", f"{commit}:{branch}"),
                holding=[lock],
            )
    else:
        if overlap := _edits_in_the_way(checkout, commit):
            return f"Uncommitted changes in {checkout.folder} are in the way: {listed(overlap)}."
        result = checkout.attempt(
            *("-c", f"branch.{space.run.branch}.mergeOptions=", "merge", "--quiet", "--ff-only"),
            *("--no-autostash", "--no-overwrite-ignore", commit),
            holding=[lock],
        )
    if has_landed(space):
        return None
    return f"git would not move `{space.run.branch}`: {' '.join(result.stderr.split())}"


def recover(space: Workspace) -> None:
    """Tidy up after a fast-forward that was killed along with us, so that it can be repeated."""
    branch = f"refs/heads/{space.run.branch}"
    checkout = _checkout_of(space, branch)
    git = checkout or space.repository.git
    if not _git_runs_in(git.folder):
        for name in ("index", "HEAD", "ORIG_HEAD", branch):
            lock = git.own_path(f"{name}.lock")
            if lock.exists() and lock.stat().st_mtime >= space.run.landing.began - 1:
                lock.unlink()
    if checkout and not has_landed(space) and not base_has_moved(space):
        # Files that the merge had already written would otherwise pass for the user's edits.
        commit = str(space.run.landing.commit)
        written = [p for p in checkout.changed("HEAD", commit) if _matches(checkout, commit, p)]
        checkout.stage(written)


def _checkout_of(space: Workspace, branch: str) -> Git | None:
    with space.repository.worktrees_lock.held():
        folder = space.repository.git.checkouts().get(branch)
    return space.repository.git_in(folder) if folder else None


def _edits_in_the_way(checkout: Git, commit: str) -> list[str]:
    """git itself would bring back a file that the user deleted, so this is not left to it."""
    incoming = set(checkout.changed("HEAD", commit))
    to_stage = set(checkout.paths("diff-index", "--cached", "--name-only", commit))
    # One that is staged exactly as it would land is in nobody's way.
    edited = {
        file.path
        for file in checkout.uncommitted()
        if file.differs_from_index or file.path in to_stage
    }
    return sorted(incoming & edited)


def _matches(checkout: Git, commit: str, path: str) -> bool:
    wanted, file = checkout.resolve(f"{commit}:{path}"), checkout.folder / path
    if file.is_symlink():
        return wanted == checkout("hash-object", "--stdin", stdin=str(file.readlink()))
    if not os.path.lexists(file):
        return wanted is None
    return file.is_file() and wanted == checkout("hash-object", "--", path)


def _git_runs_in(folder: Path) -> bool:
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] == "git" and Path(process.cwd()) == folder:
                return True
    return False
