"""Making, updating and removing a run's worktree. Each can be repeated after a crash."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from delegate.harness.state.job import Job
from delegate.harness.state.repository import SHARED
from delegate.harness.terms import summary
from delegate.harness.workspace import snapshot
from delegate.runtime.errors import SetupError
from delegate.runtime.files import remove_tree

_COMPILED = (".abi3.so", ".pyc", ".o")
_OPENCODE_LITTER = {".gitignore", "package.json", "package-lock.json", "bun.lock"}


def add(job: Job, folder: Path, commit: str, *how: str) -> None:
    """A new git worktree at `folder`, in place of the remains of an earlier try."""
    drop(job, folder)
    with job.repository.worktrees_lock.held():
        job.repository.git("worktree", "add", "--quiet", "--no-checkout", *how, folder, commit)


def drop(job: Job, folder: Path) -> None:
    remove_tree(folder)
    # Not `worktree prune`, which would also forget the user's worktrees on absent drives.
    with job.repository.worktrees_lock.held():
        job.repository.git.attempt("worktree", "remove", "--force", "--force", folder)


def create(job: Job) -> None:
    """Make the worktree. If someone removed it, it comes back with the last backup of the work."""
    git, branch = job.git_in(job.worktree), snapshot.branch_of(job).removeprefix("refs/heads/")
    if backup := job.repository.git.resolve(job.ref("work")):
        job.journal.record(base=job.repository.git("rev-parse", f"{backup}^"))
    add(job, job.worktree, job.run.base, "--no-track", "-B", branch)
    git("read-tree", "--reset", "-u", backup or job.run.base)
    git("reset", "--quiet")


def reconnect(job: Job) -> None:
    """Mend the link to the repository, which breaks if that is moved or the agent deletes it."""
    git = job.git_in(job.worktree)
    if git.ask("rev-parse", "--git-dir") is None:
        with job.repository.worktrees_lock.held():
            job.repository.git.attempt("worktree", "repair", job.worktree)
    found = git.ask("rev-parse", "--path-format=absolute", "--git-common-dir")
    if found is None or not Path(found).samefile(job.repository.git_folder):
        raise SetupError(
            f"{job.worktree} is no longer a worktree of this repository. Move it elsewhere and "
            "run the command again, which restores the last backup of the work."
        )


def put_merge(job: Job, tree: str) -> None:
    """Replace the backed-up work with `tree`, as uncommitted changes on the run's new base."""
    git = job.git_in(job.worktree)
    with snapshot.scratch_index(job, git, job.ref("work")) as private:
        private("read-tree", "--reset", "-u", tree)
    # No process of the run is alive, so a lock here was left by one that was killed.
    (job.worktree / git("rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
    git("symbolic-ref", "HEAD", snapshot.branch_of(job))
    git("reset", "--quiet", job.run.base)
    snapshot.back_up(job)


def outputs(job: Job, tree: str) -> list[str]:
    """What the worktree holds beyond `tree` that is no cache: removing it would lose work."""
    with snapshot.scratch_index(job, job.git_in(job.worktree), tree) as git:
        found = git.paths("ls-files", "--others", "--directory", "--no-empty-directory")
    caches = snapshot.CacheFinder(job.worktree)

    def is_output(path: str) -> bool:
        first, _, rest = path.partition("/")
        ours = first == summary.FILE or (first == ".opencode" and rest in _OPENCODE_LITTER)
        whole = job.worktree / path
        if (
            ours
            or path.endswith(_COMPILED)
            or caches.holds(path)
            or (first == SHARED and whole.is_symlink())
        ):
            return False
        if whole.is_symlink() or not whole.is_dir():
            return True
        return any(is_output(f"{path}/{entry.name}") for entry in whole.iterdir())

    return [path for path in found if is_output(path.rstrip("/"))]


def outputs_folder(job: Job) -> Path:
    return job.folder / "outputs"


def set_aside(job: Job, paths: Iterable[str]) -> None:
    for path in paths:
        source, target = job.worktree / path, outputs_folder(job) / path
        if os.path.lexists(source):
            while os.path.lexists(target):
                target = target.with_name(f"{target.name}~")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)


def clear(job: Job) -> None:
    """Remove the worktree and its branch, once all that is not a cache is kept elsewhere."""
    doomed = job.worktree.with_name(f".{job.run.name}.removing")
    if job.worktree.exists():
        reconnect(job)
        work = snapshot.back_up(job)
        set_aside(job, [*work.too_large, *work.repositories])
        set_aside(job, outputs(job, work.tree))
        if summary.stamp(job.worktree) and (job.worktree / summary.FILE).is_file():
            shutil.copyfile(job.worktree / summary.FILE, job.folder / summary.FILE)
        # At a stroke, so that half a worktree is never backed up as the work.
        job.worktree.rename(doomed)
    remove_tree(doomed)
    remove_tree(job.folder / "pilots")
    drop(job, job.worktree)
    job.repository.git("update-ref", "-d", snapshot.branch_of(job))
