"""Set-up commands, commit hooks and checks, run by the harness itself."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from delegate.harness import worktree
from delegate.harness.job import Job
from delegate.runtime.files import cache_folder, remove_tree
from delegate.runtime.processes import run_to_end
from delegate.runtime.templates import code

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")


@dataclass(frozen=True)
class Rejection:
    """Why work cannot land as it is, in words for the agent and the user alike."""

    reason: str
    evidence: str = ""


def set_up(job: Job, folder: Path) -> Rejection | None:
    for line in job.config.setup:
        if failure := _shell(job, "set-up command", line, folder):
            return failure
    return None


def commit_and_check(
    job: Job, tree: str, parent: str, message: str, checks: Sequence[str]
) -> str | Rejection:
    """Commit `tree` in a clean checkout, under the user's hooks, and run the checks on it."""
    hooks = job.repository.hooks()
    has_hooks = any((hooks / name).exists() for name in _COMMIT_HOOKS)
    with _clean_checkout(job, parent) as folder:
        git = job.git_in(folder)
        git("read-tree", "--reset", "-u", tree)
        if (checks or has_hooks) and (failure := set_up(job, folder)):
            return failure
        git("read-tree", "--reset", "-u", tree)
        command = ["git", "-c", f"core.hooksPath={hooks}", "-c", "maintenance.auto=false"]
        command += ["commit", "--quiet", "--cleanup=whitespace", "--message", message]
        what = "The commit hook" if has_hooks else "`git commit`"
        if failure := _attempt(job, what, command, folder):
            return failure
        commit = git("rev-parse", "HEAD")
        for line in checks:
            # No check may pass by what a hook or an earlier check rewrote.
            git("reset", "--quiet", "--hard", commit)
            if failure := _shell(job, "check", line, folder):
                return failure
        return commit


def remove_clean_checkout(job: Job) -> None:
    folder = _checkout_folder(job)
    if folder.parent.exists():
        worktree.drop(job, folder)
        remove_tree(folder.parent)


@contextmanager
def _clean_checkout(job: Job, commit: str) -> Iterator[Path]:
    folder = _checkout_folder(job)
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        worktree.add(job, folder, commit, "--detach")
        yield folder
    finally:
        remove_clean_checkout(job)


def _checkout_folder(job: Job) -> Path:
    """Outside the repository, where no tool finds the user's files by looking upward."""
    parent = cache_folder().resolve() / "checkouts"
    if parent.is_relative_to(job.repository.root):
        parent = Path(tempfile.gettempdir()).resolve()
    return parent / f"delegate-{job.run.owner}" / job.repository.root.name


def _shell(job: Job, kind: str, line: str, folder: Path) -> Rejection | None:
    job.say(f"Running the {kind} {code(line)}")
    return _attempt(job, f"The {kind} {code(line)}", ["sh", "-c", line], folder)


def _attempt(job: Job, what: str, command: list[str], folder: Path) -> Rejection | None:
    minutes = job.limits.minutes
    finished = run_to_end(command, job.place(folder), job.folder / "commands.log", minutes * 60)
    if finished.output:
        job.say(finished.output, "output")
    if finished.code is None:
        return Rejection(f"{what} did not finish within {minutes:g} minutes.", finished.output)
    if finished.code:
        return Rejection(f"{what} failed with exit code {finished.code}.", finished.output)
    return None
