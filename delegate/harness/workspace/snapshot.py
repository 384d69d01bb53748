"""The agent's work as a git tree, taken from the worktree's files and not from its commits."""

import functools
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from delegate.harness.state.repository import SHARED
from delegate.harness.state.run import Run
from delegate.harness.terms import summary
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import STATUS
from delegate.runtime.git import Git, joined
from delegate.runtime.gitreader import SUBMODULE_MODE, TreeEntry

CACHES = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"),
    *(".venv", "node_modules", ".pnpm-store", ".DS_Store"),
)
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
GIT_SECONDS = 600


@dataclass(frozen=True)
class Snapshot:
    tree: str
    too_large: list[str]
    repositories: list[str]
    """Nested repositories and changed submodules, whose content no commit here can hold."""


@contextmanager
def scratch_index(space: Workspace, git: Git, tree: str) -> Iterator[Git]:
    """`git` with a private index that holds `tree`."""
    index = space.log.folder / f"index-{secrets.token_hex(4)}"
    if git.folder == space.worktree:
        # The real index knows which files are untouched, which saves reading them all.
        with suppress(FileNotFoundError):
            shutil.copy2(git.own_path("index"), index)
    try:
        private = git.using(GIT_INDEX_FILE=str(index))
        private("read-tree", "--reset", tree)
        yield private
    finally:
        index.unlink(missing_ok=True)


def take(space: Workspace) -> Snapshot:
    """The base, plus what the agent changed. Caches and what set-up made are not its work."""
    with scratch_index(space, space.git_in(space.worktree), space.run.base) as git:
        git.attempt("update-index", "-q", "--refresh")
        altered = git.paths("diff-files", "--name-only", "--ignore-submodules=dirty")
        altered = list(dict.fromkeys([*altered, *_edited_submodules(space, git)]))
        skipped = [f"--exclude={name}" for name in CACHES]
        added = git.paths("ls-files", "--others", "--exclude-standard", *skipped)
        caches = CacheFinder(space.worktree)
        paths = [*altered, *(path for path in added if not caches.holds(path))]
        paths = [path for path in paths if path.split("/")[0] not in (summary.FILE, SHARED)]
        paths = [path for path in paths if path != STATUS]  # Landing makes it anew.

        repositories = [path for path in paths if _is_repository(space.worktree / path)]
        too_large = _too_large(space, git, paths)
        # Deletions go first and by force, as a link may now stand where their folder was.
        gone = git.paths(
            "diff-files", "--name-only", "--diff-filter=D", "--ignore-submodules=dirty"
        )
        gone = sorted(set(gone) & set(paths))
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        git.stage(sorted(set(paths) - {*gone, *repositories, *too_large}))
        _drop_what_setup_made(space, git)
        return Snapshot(git("write-tree"), too_large, repositories)


def back_up(space: Workspace) -> Snapshot:
    """Keep the work, and any commits of the agent's own, under the run's `work` ref."""
    snapshot, git = take(space), space.git_in(space.worktree)
    earlier = [
        git.resolve(space.run.ref("work")),
        git.resolve("HEAD"),
        git.resolve(branch_of(space.run)),
    ]
    parents = [space.run.base, *filter(None, earlier)]
    commit = git.commit_tree(snapshot.tree, parents, f"Work on {space.run.name}")
    git("update-ref", space.run.ref("work"), commit)
    return snapshot


def note_what_setup_made(space: Workspace) -> None:
    git = space.git_in(space.worktree)
    if not git.resolve(space.run.ref("setup")):
        commit = git.commit_tree(take(space).tree, [space.run.base], f"Set-up of {space.run.name}")
        git("update-ref", space.run.ref("setup"), commit)


def branch_of(run: Run) -> str:
    return f"refs/heads/delegate/{run.name}"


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
        if os.path.isfile(folder / "CACHEDIR.TAG"):  # noqa: PTH113
            with suppress(OSError), (folder / "CACHEDIR.TAG").open("rb") as tag:
                if tag.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE:
                    return True
        is_virtualenv = all(os.path.lexists(folder / each) for each in ("pyvenv.cfg", "bin/python"))
        return is_virtualenv or path.name in CACHES


def _is_repository(path: Path) -> bool:
    return not path.is_symlink() and os.path.lexists(path / ".git")


def _too_large(space: Workspace, git: Git, paths: list[str]) -> list[str]:
    """Found before hashing, so that a checkpoint never enters the object store."""
    limit = space.config.max_file_mb * 1e6
    files = ((path, space.worktree / path) for path in paths)
    large = [path for path, file in files if file.is_file() and file.lstat().st_size > limit]
    if not large:
        return []
    answers = git.paths("check-attr", "--stdin", "filter", stdin=joined(large))
    in_lfs = {path for path, kind in zip(answers[::3], answers[2::3], strict=True) if kind == "lfs"}
    return sorted(set(large) - in_lfs if git.ask("config", "filter.lfs.clean") else large)


def _edited_submodules(space: Workspace, git: Git) -> list[str]:
    """Asked in the sandbox, as git obeys a submodule's own settings, which the agent can write."""
    if not (space.worktree / ".gitmodules").exists():
        return []
    entries = git.entries(space.run.base)
    paths = [path for path, entry in entries.items() if entry.mode == SUBMODULE_MODE]
    present = [path for path in paths if _is_repository(space.worktree / path)]

    def differs(path: str) -> bool:
        command = ["git", "-C", path, "diff", "--quiet", "HEAD"]
        return space.execute(command, space.worktree, GIT_SECONDS).code == 1

    return list(filter(differs, present))


def _drop_what_setup_made(space: Workspace, git: Git) -> None:
    setup = space.run.ref("setup")
    if git.resolve(setup) and (made := set(git.changed(f"{setup}^", setup))):
        untouched = made - set(git.changed(setup, git("write-tree")))
        if untouched:
            git.using(GIT_LITERAL_PATHSPECS="1")(
                *("reset", "--quiet", space.run.base, "--pathspec-from-file=-"),
                "--pathspec-file-nul",
                stdin=joined(untouched),
            )


def with_entries(space: Workspace, tree: str, entries: Mapping[str, TreeEntry | None]) -> str:
    """`tree` with a mode and an object at each of these paths, or with nothing there."""
    nothing = TreeEntry("0", "0" * len(tree))
    lines = joined(f"{' '.join(entry or nothing)}\t{path}" for path, entry in entries.items())
    with scratch_index(space, space.repository.git, tree) as git:
        git("update-index", "--replace", "-z", "--index-info", stdin=lines)
        return git("write-tree")
