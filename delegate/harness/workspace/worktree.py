"""Making, updating and removing a run's worktree. Each can be repeated after a crash."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from delegate.harness.isolation.planting import is_reached_without_links, uproot
from delegate.harness.state.repository import SHARED
from delegate.harness.terms import summary
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import SANDBOXES, Workspace
from delegate.runtime.errors import SetupError
from delegate.runtime.files import remove_tree

_INSTALLS = (".venv", "node_modules")
_COMPILED = (".abi3.so", ".pyc", ".o")


def add(space: Workspace, folder: Path, commit: str, *how: str) -> None:
    """A new git worktree at `folder`, in place of the remains of an earlier try."""
    drop(space, folder)
    with space.repository.worktrees_lock.held():
        space.repository.git("worktree", "add", "--quiet", "--no-checkout", *how, folder, commit)


def drop(space: Workspace, folder: Path) -> None:
    remove_tree(folder)
    remove_tree(space.workdir(folder).private)
    # Not `worktree prune`, which would also forget the user's worktrees on absent drives.
    with space.repository.worktrees_lock.held():
        space.repository.git.attempt("worktree", "remove", "--force", "--force", folder)


def reset(space: Workspace, folder: Path, commit: str) -> None:
    """Files that were only touched are not written again, or build tools would start over."""
    git = space.git_in(folder)
    git.attempt("update-index", "-q", "--refresh")
    git("reset", "--quiet", "--hard", commit)


def create(space: Workspace) -> str:
    """Make the worktree, and return its base. A removed one comes back with its last backup."""
    git, branch = space.git_in(space.worktree), snapshot.branch_of(space.run)
    backup = space.repository.git.resolve(space.run.ref("work"))
    base = space.repository.git.id_of(f"{backup}^") if backup else space.run.base
    add(space, space.worktree, base, "--no-track", "-B", branch.removeprefix("refs/heads/"))
    git("read-tree", "--reset", "-u", backup or base)
    git("reset", "--quiet")
    return base


def start_afresh(space: Workspace) -> None:
    """Remove a worktree that no agent has worked in yet."""
    drop(space, space.worktree)
    for purpose in ("work", "setup"):
        space.repository.git("update-ref", "-d", space.run.ref(purpose))


def drop_unconfined_installs(space: Workspace) -> bool:
    """Those made outside the sandbox are hard links, so an edit would reach the user's cache."""
    if (
        not space.shell.policy.is_confined
        or (space.workdir(space.worktree).private / "home").exists()
    ):
        return False
    installs = [path for path in _INSTALLS if os.path.lexists(space.worktree / path)]
    installs = [
        path for path in installs if not space.repository.git.resolve(f"{space.run.base}:{path}")
    ]
    for path in installs:
        uproot(space.worktree, path)
    return bool(installs)


def reconnect(space: Workspace) -> None:
    """Mend the link to the repository, which breaks if that is moved or the agent deletes it."""
    git = space.git_in(space.worktree)
    if git.ask("rev-parse", "--git-dir") is None:
        with space.repository.worktrees_lock.held():
            space.repository.git.attempt("worktree", "repair", space.worktree)
    found = git.ask("rev-parse", "--path-format=absolute", "--git-common-dir")
    if found is None or not Path(found).samefile(space.repository.git_folder):
        raise SetupError(
            f"{space.worktree} is no longer a worktree of this repository. Move it elsewhere and "
            "run the command again, which restores the last backup of the work."
        )


def put_merge(space: Workspace, tree: str) -> None:
    """Replace the backed-up work with `tree`, as uncommitted changes on the run's new base."""
    git = space.git_in(space.worktree)
    with snapshot.scratch_index(space, git, space.run.ref("work")) as private:
        private("read-tree", "--reset", "-u", tree)
    # No process of the run is alive, so a lock here was left by one that was killed.
    git.own_path("index.lock").unlink(missing_ok=True)
    git("symbolic-ref", "HEAD", snapshot.branch_of(space.run))
    git("reset", "--quiet", space.run.base)
    snapshot.back_up(space)


def outputs(space: Workspace, tree: str) -> list[str]:
    """What the worktree holds beyond `tree` that is no cache: removing it would lose work."""
    with snapshot.scratch_index(space, space.git_in(space.worktree), tree) as git:
        found = git.paths("ls-files", "--others", "--directory", "--no-empty-directory")
    caches = snapshot.CacheFinder(space.worktree)

    def is_output(path: str) -> bool:
        first, whole = path.partition("/")[0], space.worktree / path
        if (
            first == summary.FILE
            or path.endswith(_COMPILED)
            or caches.holds(path)
            or (first == SHARED and whole.is_symlink())
        ):
            return False
        if whole.is_symlink() or not whole.is_dir():
            return True
        return any(is_output(f"{path}/{entry.name}") for entry in whole.iterdir())

    return [path for path in found if is_output(path.rstrip("/"))]


def outputs_folder(space: Workspace) -> Path:
    return space.log.folder / "outputs"


def set_aside(space: Workspace, paths: Iterable[str]) -> None:
    for path in paths:
        source, target = space.worktree / path, outputs_folder(space) / path
        if os.path.lexists(source) and is_reached_without_links(space.worktree, path):
            if not is_reached_without_links(outputs_folder(space), path):
                target = outputs_folder(space) / source.name  # A link was set aside before.
            while os.path.lexists(target):
                target = target.with_name(f"{target.name}~")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)


def clear(space: Workspace) -> None:
    """Remove the worktree and its branch, once all that is not a cache is kept elsewhere."""
    doomed = space.worktree.with_name(f".{space.run.name}.removing")
    if space.worktree.exists():
        reconnect(space)
        work = snapshot.back_up(space)
        set_aside(space, [*work.too_large, *work.repositories])
        set_aside(space, outputs(space, work.tree))
        if (written := space.worktree / summary.FILE).is_file() and not written.is_symlink():
            shutil.copyfile(written, space.log.folder / summary.FILE)
        # At a stroke, so that half a worktree is never backed up as the work.
        space.worktree.rename(doomed)
    remove_tree(doomed)
    remove_tree(space.log.folder / SANDBOXES)
    drop(space, space.worktree)
    space.repository.git("update-ref", "-d", snapshot.branch_of(space.run))
