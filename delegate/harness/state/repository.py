"""The user's repository, and where in it runs keep their things."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from delegate.harness.isolation.secrecy import without_passwords
from delegate.harness.state import journal
from delegate.harness.state.journal import Journal
from delegate.harness.state.run import Run, ref_of_base
from delegate.harness.terms.names import SUMMARIES, name_of
from delegate.runtime.errors import InputError, NoRepositoryError, SetupError
from delegate.runtime.files import write_atomically
from delegate.runtime.git import Git
from delegate.runtime.locks import Lock

WORKTREES = "worktrees"
OPEN_SUMMARIES = f"{SUMMARIES}/open"
SHARED = ".shared"
WAITING = "waiting.json"
"""Beside a brief's runs, while a batch has yet to start it."""
OLDEST_GIT = (2, 38)  # For `merge-tree --write-tree`.


@dataclass(frozen=True)
class Repository:
    root: Path
    git_folder: Path
    """The one that all worktrees have in common."""
    git_in: Callable[[Path], Git] = field(default=Git, compare=False)
    """For a run, git that runs none of the repository's own code."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        """The checkout that holds `folder`. From within a run's worktree, the user's own."""
        found = Git(folder).attempt(
            "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"
        )
        if found.returncode:
            if "not a git repository" not in found.stderr:
                raise SetupError(f"git cannot work in {folder}: {found.stderr.strip()}")
            raise NoRepositoryError(
                f"{folder} is not in a git repository. Go to one, or run `git init`."
            )
        root, git_folder = map(Path, found.stdout.splitlines()[-2:])
        here = cls(root, git_folder)
        if root.parent.name == WORKTREES and (latest := here.latest(root.name)):
            return here.of(latest.run)
        return here

    def of(self, run: Run) -> "Repository":
        """The checkout from which `run` was started."""
        root = _folder_at(self.git_folder, run.checkout)
        return replace(self, root=root) if root and root != self.root else self

    @property
    def git(self) -> Git:
        return self.git_in(self.root)

    def folder_of(self, name: str) -> Path:
        """Under `.git`, where `git clean` does not reach."""
        return self.git_folder / "delegate" / "runs" / name

    def worktree(self, name: str) -> Path:
        return self.root / WORKTREES / name

    def run_lock(self, name: str) -> Lock:
        return Lock(self.folder_of(name) / "lock")

    @property
    def landing_lock(self) -> Lock:
        return Lock(self.git_folder / "delegate" / "landing.lock")

    @property
    def worktrees_lock(self) -> Lock:
        """git trips over a worktree that another git is halfway through making."""
        return Lock(self.git_folder / "delegate" / "worktrees.lock")

    def runs_of(self, name: str) -> Iterator[Journal]:
        """The latest first."""
        folder = self.folder_of(name)
        entries = folder.iterdir() if folder.is_dir() else ()
        numbers = sorted((int(e.name) for e in entries if e.name.isdecimal()), reverse=True)
        folders = (folder / str(number) for number in numbers)
        return (Journal(each) for each in folders if (each / journal.FILE).exists())

    def latest(self, name: str) -> Journal | None:
        return next(self.runs_of(name), None)

    def winning_attempt(self, name: str) -> Journal | None:
        """The latest of the attempts at a brief that landed in its name."""
        attempts = (self.latest(path.name) for path in self.folder_of("").glob(f"{name}-attempt-*"))
        landed = [
            each
            for each in attempts
            if each and each.run.outcome == "landed" and each.run.order.lands_as == name
        ]
        return max(landed, key=lambda each: each.run.started, default=None)

    def find(self, name_or_brief: str) -> Journal:
        name = name_of(name_or_brief)
        leader = self.latest(f"{name}-campaign")
        if leader and leader.run.order.role and not (leader.run.is_over and self.latest(name)):
            return leader
        if found := self.latest(name) or self.winning_attempt(name):
            return found
        if (self.folder_of(name) / WAITING).exists():
            raise InputError(f"{name} has not started. `delegate show {name}` says why.")
        raise InputError(f"There is no run named {name_or_brief!r}. `delegate ls` lists the runs.")

    def names(self) -> list[str]:
        runs = self.folder_of("")
        return sorted(e.name for e in os.scandir(runs) if e.is_dir()) if runs.is_dir() else []

    def tip(self, branch: str, remote: str | None = None) -> str:
        if commit := self.git.resolve(ref_of_base(branch, remote)):
            return commit
        raise SetupError(f"The base branch `{branch}` is gone. Create it again with `git branch`.")

    def tip_of(self, run: Run) -> str:
        return self.tip(run.branch, run.order.remote)

    def remote_of(self, branch: str) -> str:
        remotes = self.git("remote").split()
        usual = [self.git.ask("config", f"branch.{branch}.remote"), "origin", *remotes[:1]]
        if remote := next((each for each in usual if each in remotes), None):
            return remote
        raise SetupError("A pull request needs a remote. Add one with `git remote add origin URL`.")

    def fetch(self, branch: str, remote: str) -> None:
        wanted = f"+refs/heads/{branch}:{ref_of_base(branch, remote)}"
        with Lock(self.git_folder / "delegate" / "fetch.lock").held():
            done = self.git.attempt(
                "fetch",
                "--quiet",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                remote,
                wanted,
            )
        if done.returncode:
            said = without_passwords(done.stderr.strip())
            raise SetupError(f"`{branch}` cannot be fetched from {remote}: {said}")

    def current_branch(self) -> str:
        if not self.git.resolve("HEAD"):
            raise SetupError(f"{self.root} has no commits. Make a first one with `git commit`.")
        if branch := self.git.branch():
            return branch.removeprefix("refs/heads/")
        raise SetupError("HEAD is detached, so there is no branch to land on. Use `git switch`.")

    def require_identity(self) -> None:
        for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            # Left to itself, git invents an address from the host's name.
            if not self.git.ask("-c", "user.useConfigOnly=true", "var", role):
                raise SetupError(
                    "git has no identity to commit with. Set one with "
                    "`git config --global user.name NAME` and `git config --global user.email "
                    "ADDRESS`."
                )

    def hooks(self) -> Path:
        """The user's own hooks, which no branch can replace."""
        return Git(self.root).own_path("hooks")

    def uncommitted(self) -> list[str]:
        return [file.path for file in self.git.uncommitted()]

    def relative(self, path: Path) -> str:
        """`path` from the root if it lies within, else whole."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def exclude_our_folders(self) -> None:
        """Keep `git status` clean, in a repository that never ran `init` too."""
        self._edit_excludes([f"/{WORKTREES}/*/", f"/{OPEN_SUMMARIES}/", f"/{SHARED}"], [])

    def exclude(self, path: str, is_excluded: bool) -> None:
        """git overwrites an ignored file, where an untracked one would stop a pull."""
        line = "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)
        self._edit_excludes([line] if is_excluded else [], [] if is_excluded else [line])

    def _edit_excludes(self, wanted: list[str], unwanted: list[str]) -> None:
        path = self.git_folder / "info" / "exclude"
        with self.worktrees_lock.held():
            present = os.fsdecode(path.read_bytes()).splitlines() if path.exists() else []
            lines = [line for line in present if line not in unwanted]
            if missing := [line for line in wanted if line not in present]:
                lines += missing if "# delegate" in lines else ["# delegate", *missing]
            if lines != present:
                write_atomically(path.resolve(), os.fsencode("\n".join([*lines, ""])))


@functools.cache
def _folder_at(start: Path, way: str) -> Path | None:
    """Remembered, as a thousand runs have one checkout."""
    folder = (start / way).resolve()
    return folder if folder.is_dir() else None


def require_git() -> str:
    said = Git(Path.cwd())("version")
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        raise SetupError(f"{said} is too old. Install git 2.38 or newer.")
    return said
