"""Edits inside submodules. No commit of this repository can hold them, so copies are kept."""

import os
import shutil

from delegate.harness.isolation.planting import is_reached_without_links, plant_folder, uproot
from delegate.harness.workspace.caches import CacheFinder
from delegate.harness.workspace.space import Workspace
from delegate.runtime.gitreader import SUBMODULE_MODE
from delegate.runtime.templates import code, listed

GIT_SECONDS = 600


def of_base(space: Workspace) -> list[str]:
    git, base = space.repository.git, space.run.base
    if not git.resolve(f"{base}:.gitmodules"):
        return []
    return [path for path, entry in git.entries(base).items() if entry.mode == SUBMODULE_MODE]


def keep_edits(space: Workspace) -> list[str]:
    """Copy changed and new files to the run's outputs. Returns the submodules that have changes."""
    edited, caches = [], CacheFinder(space.worktree)
    for path in of_base(space):
        if os.path.lexists(space.worktree / path / ".git"):
            recorded = space.repository.git.entries(space.run.base, path)[path].id
            changed = _listed_by(space, path, "diff", "-z", "--name-only", recorded)
            added = _listed_by(space, path, "ls-files", "-z", "--others", "--exclude-standard")
        else:  # It was never checked out, so all that is there is new.
            inside = (each for each in (space.worktree / path).rglob("*") if not each.is_dir())
            changed, added = sorted(str(each.relative_to(space.worktree)) for each in inside), []
        if files := [*changed, *(file for file in added if not caches.around(file))]:
            for file in files:
                _copy(space, file)
            space.log.warn(
                f"No change inside a submodule can land. Copies of {listed(files)} are in "
                f"{code(space.repository.relative(space.outputs))}."
            )
        if changed:
            edited.append(path)
    return edited


def _listed_by(space: Workspace, path: str, *words: str) -> list[str]:
    """Asked in the sandbox, as git obeys a submodule's own settings, which the agent can write."""
    printed = space.log.folder / "submodule.out"
    try:
        space.execute(["git", "-C", path, *words], space.worktree, GIT_SECONDS, printed)
        names = os.fsdecode(printed.read_bytes()).split("\0")[:-1]
    finally:
        printed.unlink(missing_ok=True)
    return [f"{path}/{name}" for name in names if ".." not in name.split("/")]


def _copy(space: Workspace, path: str) -> None:
    source = space.worktree / path
    is_plain = source.is_file() and not source.is_symlink()
    if is_plain and is_reached_without_links(space.worktree, path):
        plant_folder(space.outputs, os.path.dirname(path))  # noqa: PTH120
        uproot(space.outputs, path)
        shutil.copy2(source, space.outputs / path)
