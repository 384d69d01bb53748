"""The agent's work as a git tree, taken from the worktree's files and not from its commits."""

import functools
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from delegate.harness.state.job import Job
from delegate.harness.state.repository import SHARED
from delegate.harness.terms import summary
from delegate.research.layout import STATUS
from delegate.runtime.git import Git, joined

CACHES = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"),
    *(".venv", "node_modules", ".DS_Store"),
)
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
_OPENCODE_CONFIGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json")
_SCHEMA_LINE = re.compile(rb'\n *"\$schema": "https://opencode\.ai/config\.json",')


@dataclass(frozen=True)
class Snapshot:
    tree: str
    too_large: list[str]
    repositories: list[str]
    """Nested repositories and changed submodules, whose content no commit here can hold."""


@contextmanager
def scratch_index(job: Job, git: Git, tree: str) -> Iterator[Git]:
    """`git` with a private index that holds `tree`."""
    index = job.folder / f"index-{secrets.token_hex(4)}"
    if git.folder == job.worktree:
        # The real index knows which files are untouched, which saves reading them all.
        with suppress(FileNotFoundError):
            shutil.copy2(git.folder / git("rev-parse", "--git-path", "index"), index)
    try:
        private = git.using(GIT_INDEX_FILE=str(index))
        private("read-tree", "--reset", tree)
        yield private
    finally:
        index.unlink(missing_ok=True)


def take(job: Job) -> Snapshot:
    """The base, plus what the agent changed. Caches and what set-up made are not its work."""
    with scratch_index(job, job.git_in(job.worktree), job.run.base) as git:
        git.attempt("update-index", "-q", "--refresh")
        altered = git.paths("diff-files", "--name-only", "--ignore-submodules=untracked")
        altered = [path for path in altered if not _only_gained_schema(job, git, path)]
        skipped = [f"--exclude={name}" for name in CACHES]
        added = git.paths("ls-files", "--others", "--exclude-standard", *skipped)
        caches = CacheFinder(job.worktree)
        paths = [*altered, *(path for path in added if not caches.holds(path))]
        paths = [path for path in paths if path.split("/")[0] not in (summary.FILE, SHARED)]
        paths = [path for path in paths if path != STATUS]  # Landing makes it anew.

        repositories = [path for path in paths if _is_repository(job.worktree / path)]
        too_large = _too_large(job, git, paths)
        # Deletions go first and by force, as a link may now stand where their folder was.
        gone = git.paths("diff-files", "--name-only", "--diff-filter=D")
        gone = sorted(set(gone) & set(paths))
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        git.stage(sorted(set(paths) - {*gone, *repositories, *too_large}))
        _drop_what_setup_made(job, git)
        return Snapshot(git("write-tree"), too_large, repositories)


def back_up(job: Job) -> Snapshot:
    """Keep the work, and any commits of the agent's own, under the run's `work` ref."""
    snapshot, git = take(job), job.git_in(job.worktree)
    earlier = [git.resolve(job.ref("work")), git.resolve("HEAD"), git.resolve(branch_of(job))]
    parents = [job.run.base, *filter(None, earlier)]
    commit = git.commit_tree(snapshot.tree, parents, f"Work on {job.run.name}")
    git("update-ref", job.ref("work"), commit)
    return snapshot


def note_what_setup_made(job: Job) -> None:
    git = job.git_in(job.worktree)
    if not git.resolve(job.ref("setup")):
        commit = git.commit_tree(take(job).tree, [job.run.base], f"Set-up of {job.run.name}")
        git("update-ref", job.ref("setup"), commit)


def branch_of(job: Job) -> str:
    return f"refs/heads/delegate/{job.run.name}"


class CacheFinder:
    """Tells which paths lie in a folder that a tool can make again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_cache = functools.cache(self._look)

    def holds(self, path: str) -> bool:
        pure = PurePosixPath(path)
        return any(map(self._is_cache, [pure, *pure.parents[:-1]]))

    def _look(self, path: PurePosixPath) -> bool:
        folder = self._root / path
        with suppress(OSError), (folder / "CACHEDIR.TAG").open("rb") as tag:
            if tag.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE:
                return True
        is_virtualenv = all(os.path.lexists(folder / each) for each in ("pyvenv.cfg", "bin/python"))
        return is_virtualenv or path.name in CACHES


def _is_repository(path: Path) -> bool:
    return not path.is_symlink() and os.path.lexists(path / ".git")


def _too_large(job: Job, git: Git, paths: list[str]) -> list[str]:
    """Found before hashing, so that a checkpoint never enters the object store."""
    limit = job.config.max_file_mb * 1e6
    files = ((path, job.worktree / path) for path in paths)
    large = [path for path, file in files if file.is_file() and file.lstat().st_size > limit]
    if not large:
        return []
    answers = git.paths("check-attr", "--stdin", "filter", stdin=joined(large))
    in_lfs = {path for path, kind in zip(answers[::3], answers[2::3], strict=True) if kind == "lfs"}
    return sorted(set(large) - in_lfs if git.ask("config", "filter.lfs.clean") else large)


def _only_gained_schema(job: Job, git: Git, path: str) -> bool:
    """opencode adds a `$schema` line to the project's config when it reads it."""
    if path not in _OPENCODE_CONFIGS or not (job.worktree / path).is_file():
        return False
    stripped = _SCHEMA_LINE.sub(b"", (job.worktree / path).read_bytes(), count=1)
    return os.fsdecode(stripped).strip() == git("cat-file", "blob", f":{path}").strip()


def _drop_what_setup_made(job: Job, git: Git) -> None:
    setup = job.ref("setup")
    if git.resolve(setup) and (made := set(git.changed(f"{setup}^", setup))):
        untouched = made - set(git.changed(setup, git("write-tree")))
        if untouched:
            git.using(GIT_LITERAL_PATHSPECS="1")(
                *("reset", "--quiet", job.run.base, "--pathspec-from-file=-"),
                "--pathspec-file-nul",
                stdin=joined(untouched),
            )
