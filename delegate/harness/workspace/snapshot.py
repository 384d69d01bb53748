"""The agent's work as a git tree, taken from the worktree's files and not from its commits."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.state.repository import SHARED
from delegate.harness.state.run import Run
from delegate.harness.terms import summary
from delegate.harness.workspace import bulk, caches, submodules
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import STATUS, THEORIES
from delegate.runtime.git import Git, joined
from delegate.runtime.gitreader import TreeEntry


@dataclass(frozen=True)
class Snapshot:
    tree: str
    excess: bulk.Excess
    repositories: list[str]
    """Nested repositories and changed submodules, whose content no commit here can hold."""
    caches: list[str]
    """Folders that a tool made and git does not ignore, which are left out."""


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


def take(space: Workspace, is_bounded: bool = True) -> Snapshot:
    """The base, plus what the agent changed. Caches and what setup made are not its work."""
    with scratch_index(space, space.git_in(space.worktree), space.run.base) as git:
        git.attempt("update-index", "-q", "--really-refresh")
        ours = _written_for_the_harness(space)

        def of_work(paths: list[str]) -> list[str]:
            return [path for path in paths if path not in ours and path.split("/")[0] != SHARED]

        compare = ("diff-files", "--name-only", "--ignore-submodules=dirty")
        altered, edited = of_work(git.paths(*compare)), submodules.keep_edits(space)
        gone = of_work(git.paths(*compare, "--diff-filter=D"))
        added, left_out = caches.sort_new_files(git)
        added, made = of_work(added), _made_by_setup(space)
        repositories = {
            *edited,
            *(p for p in {*altered, *added} if _is_repository(space.worktree / p)),
        }
        exempt = made if is_bounded else set(added)
        excess = bulk.excess(git, space.config, altered, added, exempt)
        # Deletions go first and by force, as a link may now stand where their folder was.
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        git.stage(sorted({*altered, *added} - {*gone, *repositories, *excess.paths}))
        if made:
            untouched = made - set(git.changed(space.run.ref("setup"), git("write-tree")))
            git.on_paths("reset", "--quiet", space.run.base, paths=untouched)
        return Snapshot(git("write-tree"), excess, sorted(repositories), left_out)


def back_up(space: Workspace) -> Snapshot:
    """Keep the work, and any commits of the agent's own, under the run's `work` ref.

    The summary is kept in the run's folder.
    """
    snapshot, git = take(space), space.git_in(space.worktree)
    earlier = [
        git.resolve(space.run.ref("work")),
        git.resolve("HEAD"),
        git.resolve(branch_of(space.run)),
    ]
    parents = [space.run.base, *filter(None, earlier)]
    commit = git.commit_tree(snapshot.tree, parents, f"Work on {space.run.name}")
    git("update-ref", space.run.ref("work"), commit)
    written = space.worktree / summary.name_in(space.worktree)
    if (
        written.is_file()
        and not written.is_symlink()
        and written.stat().st_size <= summary.MAX_BYTES
    ):
        shutil.copy2(written, space.log.folder / written.name)
    return snapshot


def note_what_setup_made(space: Workspace) -> None:
    git = space.git_in(space.worktree)
    if not git.resolve(space.run.ref("setup")):
        tree = take(space, is_bounded=False).tree
        commit = git.commit_tree(tree, [space.run.base], f"Setup of {space.run.name}")
        git("update-ref", space.run.ref("setup"), commit)


def branch_of(run: Run) -> str:
    return f"refs/heads/delegate/{run.name}"


def _written_for_the_harness(space: Workspace) -> list[str]:
    """The summary and, in a research program, the status page, which landing makes anew."""
    has_theories = (space.worktree / THEORIES).is_dir()
    return [summary.name_in(space.worktree), *([STATUS] if has_theories else [])]


def _made_by_setup(space: Workspace) -> set[str]:
    git, setup = space.repository.git, space.run.ref("setup")
    return set(git.changed(f"{setup}^", setup)) if git.resolve(setup) else set()


def _is_repository(path: Path) -> bool:
    return not path.is_symlink() and os.path.lexists(path / ".git")


def with_entries(space: Workspace, tree: str, entries: Mapping[str, TreeEntry | None]) -> str:
    """`tree` with a mode and an object at each of these paths, or with nothing there."""
    nothing = TreeEntry("0", "0" * len(tree))
    lines = joined(f"{' '.join(entry or nothing)}\t{path}" for path, entry in entries.items())
    with scratch_index(space, space.repository.git, tree) as git:
        git("update-index", "--replace", "-z", "--index-info", stdin=lines)
        return git("write-tree")
