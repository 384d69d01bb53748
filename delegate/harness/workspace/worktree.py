"""Making, updating and removing a run's worktree. Each can be repeated after a crash."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from delegate.harness.isolation.planting import is_reached_without_links, uproot
from delegate.harness.isolation.secrecy import text_of
from delegate.harness.state import reserve
from delegate.harness.state.repository import SHARED
from delegate.harness.terms import summary
from delegate.harness.workspace import caches, shared, snapshot
from delegate.harness.workspace.space import SANDBOXES, Workspace
from delegate.runtime.errors import DelegateError, GitError, SetupError
from delegate.runtime.files import remove_tree, write_atomically
from delegate.runtime.git import Git, joined
from delegate.runtime.output import note

_INSTALLS = (".venv", "node_modules")
WHOLE = "worktree"
"""In the run's folder, a worktree that could not be backed up."""
_MADE_BY_SETUP = "made-by-setup.json"


class UnfitRepositoryError(SetupError):
    """No run can work in it, so nothing of the run is kept."""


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
    branch = snapshot.branch_of(space.run)
    backup = space.repository.git.resolve(space.run.ref("work"))
    base = space.repository.git.id_of(f"{backup}^") if backup else space.run.base
    add(space, space.worktree, base, "--no-track", "-B", branch.removeprefix("refs/heads/"))
    git = space.git_in(space.worktree)  # Only now, as a filter's sandbox needs the folder.
    with nullcontext() if backup else refusing_broken_filters(space):
        git("read-tree", "--reset", "-u", backup or base)
        git("reset", "--quiet")
        _try_filters(git)
    kept = space.log.folder / summary.name_in(space.log.folder)
    if backup and kept.exists():
        uproot(space.worktree, kept.name)
        shutil.copy2(kept, space.worktree / kept.name)
    return base


@contextmanager
def refusing_broken_filters(space: Workspace) -> Iterator[None]:
    """For a run that has no work yet."""
    try:
        yield
    except GitError as error:
        if "filter" not in str(error):
            raise
        drop(space, space.worktree)
        space.repository.git("update-ref", "-d", snapshot.branch_of(space.run))
        said = re.sub(r"error: external filter .*\n", "", str(error))
        raise UnfitRepositoryError(
            f"A git filter of this repository fails. {said}\nFilters run in the sandbox: list what "
            "it needs under `readable` in delegate.toml."
        ) from error


def _try_filters(git: Git) -> None:
    """Pass one file through each filter, as a backup will."""
    answers = git.paths("check-attr", "--stdin", "filter", stdin=joined(git.paths("ls-files")))
    files = zip(answers[2::3], answers[::3], strict=True)
    samples = {
        kind: path
        for kind, path in files
        if kind != "unspecified" and (git.folder / path).is_file()
    }
    for path in samples.values():
        git("hash-object", "--", path)


def start_afresh(space: Workspace) -> None:
    """Remove a worktree that no agent has worked in yet."""
    drop(space, space.worktree)
    (space.log.folder / _MADE_BY_SETUP).unlink(missing_ok=True)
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
        path
        for path in installs
        if caches.CacheFinder(space.worktree).around(path)
        and not space.repository.git.resolve(f"{space.run.base}:{path}")
    ]
    for path in installs:
        uproot(space.worktree, path)
    return bool(installs)


def reconnect(space: Workspace) -> None:
    """Repair the link to the repository, which breaks if that is moved or the agent deletes it."""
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
    finder, written = caches.CacheFinder(space.worktree), summary.name_in(space.worktree)

    def is_output(path: str) -> bool:
        whole = space.worktree / path
        is_ours = path == written or (path.partition("/")[0] == SHARED and whole.is_symlink())
        if is_ours or path in shared.PLANTED or finder.around(path) or caches.is_compiled(whole):
            return False
        if whole.is_symlink() or not whole.is_dir():
            return True
        return any(is_output(f"{path}/{entry.name}") for entry in whole.iterdir())

    return [path for path in found if is_output(path.rstrip("/"))]


def note_what_setup_made(space: Workspace) -> None:
    snapshot.note_what_setup_made(space)
    if not (record := space.log.folder / _MADE_BY_SETUP).exists():
        write_atomically(record, json.dumps(outputs(space, space.run.ref("setup"))))


def left_behind(space: Workspace, tree: str) -> list[str]:
    """The agent's own outputs. A clean checkout lacks these, but not those that setup makes."""
    made = json.loads(text_of(space.log.folder / _MADE_BY_SETUP) or "[]")
    setup = space.repository.git.resolve(space.run.ref("setup"))
    return [
        path
        for path in outputs(space, tree)
        if path not in made and not (setup and space.repository.git.resolve(f"{setup}:{path}"))
    ]


def set_aside(space: Workspace, paths: Iterable[str]) -> None:
    for path in paths:
        source, target = space.worktree / path, space.outputs / path
        if os.path.lexists(source) and is_reached_without_links(space.worktree, path):
            if not is_reached_without_links(space.outputs, path):
                target = space.outputs / source.name  # A link was set aside before.
            while os.path.lexists(target):
                target = target.with_name(f"{target.name}~")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)


def clear(space: Workspace) -> None:
    """Remove the worktree and its branch, once all that is not a cache is kept elsewhere."""
    doomed = space.worktree.with_name(f".{space.run.name}.removing")
    remove_tree(space.log.folder / SANDBOXES)
    if space.worktree.exists():
        try:
            _keep_all_but_caches(space)
        except (DelegateError, OSError):
            if not reserve.is_disk_full(space.repository):
                raise
            reserve.release_if_needed(space.repository)
            # A move needs no room, and `delegate clean --backups` can then free it.
            whole = space.worktree.rename(space.log.folder / WHOLE)
            note(f"The disk is full, so the whole worktree was moved to {whole}.")
        else:
            # At a stroke, so that half a worktree is never backed up as the work.
            space.worktree.rename(doomed)
    remove_tree(doomed)
    remove_tree(space.log.folder / SANDBOXES)
    drop(space, space.worktree)
    space.repository.git("update-ref", "-d", snapshot.branch_of(space.run))


def _keep_all_but_caches(space: Workspace) -> None:
    reconnect(space)
    work = snapshot.back_up(space)
    set_aside(space, [*work.repositories, *work.caches, *outputs(space, work.tree)])
    set_aside(space, work.excess.paths)
