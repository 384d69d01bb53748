"""A run's changes as a patch, got without writing to an index or to the object store."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from delegate.harness.isolation.drivers import without_filters
from delegate.harness.state.repository import SHARED, Repository
from delegate.harness.state.run import Run
from delegate.harness.terms import summary
from delegate.harness.workspace.caches import sort_new_files
from delegate.runtime.errors import GitError
from delegate.runtime.git import Git
from delegate.runtime.output import size

MAX_FILE_BYTES = 1_000_000

_CONFIG = (f"core.bigFileThreshold={MAX_FILE_BYTES}", "core.quotePath=false")


def diff_of(repository: Repository, run: Run) -> Iterator[str]:
    git, worktree = repository.git, repository.of(run).worktree(run.name)
    work = run.ref("work")
    if run.outcome == "landed":
        summary_aside = f":(exclude,literal){run.landing.summary}"
        yield from _patch(
            git, "diff-tree", str(run.landing.onto), f"{run.landing.commit}", "--", summary_aside
        )
    elif not run.is_over and run.phase != "creating" and worktree.is_dir():
        yield from _of_worktree(repository, worktree, run.base)
    elif git.resolve(work):
        yield from _patch(git, "diff-tree", run.base, work, "--")


def _patch(git: Git, command: str, *arguments: str) -> list[str]:
    # Plumbing, because `git diff` refreshes the index under the agent's hands.
    with git.repo() as repo:
        patch = getattr(repo.git(c=_CONFIG), command)("--patch", "--find-renames", *arguments)
    return str(patch).split("\n") if patch else []


def _of_worktree(repository: Repository, worktree: Path, base: str) -> Iterator[str]:
    git = without_filters(Git(worktree))
    own = git.ask("rev-parse", "--absolute-git-dir")
    if not own or Path(own).parent != repository.git_folder / "worktrees":
        raise GitError(f"{repository.relative(worktree)} has lost its link to this repository.")
    ours = (summary.name_in(worktree), SHARED)
    aside = [f":(exclude){name}" for name in ours]
    yield from _patch(git, "diff-index", "--ignore-submodules=dirty", base, "--", *aside)
    for path in sort_new_files(git)[0]:
        if path.split("/")[0] not in ours:
            yield f"diff --git a/{path} b/{path}"
            with suppress(FileNotFoundError):
                yield from _of_new_file(worktree / path)


def _of_new_file(path: Path) -> Iterator[str]:
    if path.is_symlink():
        yield f"new link to {path.readlink()}"
    elif not path.is_file():
        yield "new repository"
    elif (count := path.stat().st_size) > MAX_FILE_BYTES or b"\0" in (content := path.read_bytes()):
        yield f"new file of {size(count)}, not shown"
    else:
        yield "new file"
        if rows := content.splitlines():
            yield f"@@ -0,0 +1,{len(rows)} @@"
            yield from (f"+{row.decode(errors='replace')}" for row in rows)
