"""A run's changes as a patch, got without writing to an index or to the object store."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from delegate.harness.gate.writeup import brief_path
from delegate.harness.isolation.drivers import without_filters
from delegate.harness.state.repository import SHARED, Repository
from delegate.harness.state.run import Run
from delegate.harness.terms import summary
from delegate.harness.workspace.caches import sort_new_files
from delegate.runtime.errors import GitError
from delegate.runtime.git import Git
from delegate.runtime.gitreader import EXECUTABLE_MODE, FILE_MODE, LINK_MODE
from delegate.runtime.output import size

MAX_FILE_BYTES = 1_000_000

_CONFIG = (f"core.bigFileThreshold={MAX_FILE_BYTES}", "core.quotePath=false")


def diff_of(repository: Repository, run: Run) -> Iterator[str]:
    git, worktree = repository.git, repository.of(run).worktree(run.name)
    work = run.ref("work")
    if run.outcome == "landed":
        aside = [f":(exclude,literal){path}" for path in (run.landing.summary, brief_path(run))]
        ends = [str(run.landing.onto), str(run.landing.commit)]
        if not git.resolve(
            f"{run.landing.commit}^{{tree}}"
        ):  # It was squashed, and its backups cleaned.
            ends = [f"{run.proposal.merged_as}^", str(run.proposal.merged_as)]
        yield from _patch(git, "diff-tree", *ends, "--", *aside)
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
                yield from _of_new_file(worktree / path, path)


def _of_new_file(file: Path, path: str) -> Iterator[str]:
    if file.is_symlink():
        mode, content = LINK_MODE, os.fsencode(file.readlink())
    elif not file.is_file():
        yield "new repository"
        return
    elif (count := file.stat().st_size) > MAX_FILE_BYTES or b"\0" in (content := file.read_bytes()):
        yield f"new file of {size(count)}, not shown"
        return
    else:
        mode = EXECUTABLE_MODE if file.stat().st_mode & 0o100 else FILE_MODE
    yield f"new file mode {mode}"
    if content:
        rows = os.fsdecode(content).removesuffix("\n").split("\n")
        yield from ("--- /dev/null", f"+++ b/{path}", f"@@ -0,0 +1,{len(rows)} @@")
        yield from (f"+{row}" for row in rows)
        if not content.endswith(b"\n"):
            yield "\\ No newline at end of file"
