"""Reading git's objects, refs, history and diffs, through GitPython.

Its `Commit`, `Tree` and `Diff` assume SHA-1, and its refs assume files. SHA-256 and reftable
repositories must work too, so those are read through `repo.git`, and taken apart here alone.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple

from delegate.runtime.errors import GitError, SetupError

if TYPE_CHECKING:
    from git import Repo

# Set when a hook or an alias calls us; each would aim git at the wrong repository.
LOCATING_VARIABLES = frozenset(
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"]
)
QUIET_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
SETTINGS = (
    *("gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false"),  # Each starts a daemon.
    "core.quotePath=false",
    # reftable has one lock for all refs, and by default waits for it only 0.1 s.
    *("reftable.lockTimeout=30000", "core.packedRefsTimeout=30000"),
)
NO_GIT = "git is not on PATH. Install git 2.38 or newer."

FILE_MODE, EXECUTABLE_MODE, LINK_MODE, SUBMODULE_MODE = "100644", "100755", "120000", "160000"


class TreeEntry(NamedTuple):
    mode: str
    id: str


class FileChange(NamedTuple):
    place: int
    """Of its commit in the history, after all of that commit's ancestors."""
    commit: str
    path: str
    blob: str


@dataclass(frozen=True)
class GitReader:
    """The repository of one checkout. A revision is anything that git takes for one."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def repo(self) -> Iterator[Repo]:
        """GitPython's view of it. Its errors become ours, and its processes end with the block."""
        open_repo = _repo_class()
        from git import GitError as GitPythonError

        for name in LOCATING_VARIABLES:  # GitPython can add variables, but not withhold any.
            os.environ.pop(name, None)
        try:
            with open_repo(self.folder, search_parent_directories=True, expand_vars=False) as repo:
                repo.git = type(repo.git)(self.folder)  # git itself decides what lies above.
                repo.git.update_environment(**QUIET_VARIABLES | dict(self.variables))
                repo.git.set_persistent_git_options(c=list(SETTINGS))
                yield repo
        except GitPythonError as error:
            said = str(getattr(error, "stderr", "It is not a git repository."))
            raise GitError(f"git cannot read {self.folder}: {' '.join(said.split())}") from error

    def resolve(self, revision: str) -> str | None:
        """The id of an object, or None if there is no such object."""
        with self.repo() as repo:
            found = repo.git.rev_parse(revision, verify=True, quiet=True, with_exceptions=False)
        return str(found) or None

    def id_of(self, revision: str) -> str:
        """The id of an object that must exist."""
        with self.repo() as repo:
            return str(repo.git.rev_parse(revision, verify=True))

    def tree_of(self, revision: str) -> str:
        return self.id_of(f"{revision}^{{tree}}")

    def branch(self) -> str | None:
        """The full name of the branch that is checked out, or None if HEAD is detached."""
        with self.repo() as repo:
            return str(repo.git.symbolic_ref("HEAD", quiet=True, with_exceptions=False)) or None

    def refs(self, *prefixes: str) -> dict[str, str]:
        """The id of each ref below these, by its full name."""
        with self.repo() as repo:
            lines = repo.git.for_each_ref(*prefixes, format="%(refname) %(objectname)")
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def content(self, revision: str, path: str) -> bytes | None:
        """A file's bytes, or None if the revision has no file there."""
        with self.repo() as repo:
            status, content, _ = repo.git.cat_file(
                *("blob", f"{revision}:{path}"),
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                with_extended_output=True,
                with_exceptions=False,
            )
        return None if status else bytes(content)

    def text(self, revision: str, path: str) -> str | None:
        """The same as a string, from which `os.fsencode` gives back every byte."""
        content = self.content(revision, path)
        return None if content is None else os.fsdecode(content)

    def objects(self, names: Iterable[str]) -> dict[str, bytes]:
        """The content of those that exist, all read by one process."""
        found = {}
        with self.repo() as repo:
            for name in dict.fromkeys(names):
                with suppress(_Missing):
                    found[name] = repo.git.get_object_data(name)[3]
        return found

    def entries(self, revision: str, *paths: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule of a tree, or only those at or below `paths`."""
        with self.repo() as repo:
            listing = repo.git.ls_tree(revision, "--", *paths, r=True, z=True, full_tree=True)
        found = {}
        for row in listing.split("\0")[:-1]:
            about, path = row.split("\t", 1)
            mode, _, id = about.split()
            found[path] = TreeEntry(mode, id)
        return found

    def changed(self, old: str, new: str, *options: str) -> list[str]:
        """The paths that differ between two trees. A renamed file counts under both names."""
        with self.repo() as repo:
            listing = repo.git.diff_tree(
                *options, old, new, r=True, z=True, name_only=True, no_renames=True
            )
        return str(listing).split("\0")[:-1]

    def patch(self, old: str, new: str, *options: str) -> str:
        with self.repo() as repo:
            return str(repo.git.diff_tree(old, new, *options, r=True, patch=True))

    def commits(self, *revisions: str) -> list[str]:
        """Those that `git rev-list` finds, each after its parents."""
        with self.repo() as repo:
            return str(repo.git.rev_list(*revisions, "--", topo_order=True, reverse=True)).split()

    def changes_below(self, folder: str, tip: str = "HEAD") -> list[FileChange]:
        """Every version that the files below `folder` have had up to `tip`, oldest first."""
        if not self.resolve(tip):
            return []
        with self.repo() as repo, TemporaryFile() as commits:
            repo.git.rev_list(tip, "--", topo_order=True, reverse=True, output_stream=commits)
            commits.seek(0)
            # `-c` shows what a merge changed by itself.
            options = ("--stdin", "-r", "--root", "-c", "--no-renames")
            listing = repo.git.diff_tree(*options, "--", folder, istream=commits)
        changes, commit, place = [], "", 0
        for line in listing.split("\n"):
            if not line.startswith(":"):
                commit, place = line, place + 1
                continue
            about, path = line.split("\t", 1)
            if (blob := about.split()[-2]).strip("0"):
                changes.append(FileChange(place, commit, path, blob))
        return changes

    def is_shallow(self) -> bool:
        with self.repo() as repo:
            return bool(repo.git.rev_parse(is_shallow_repository=True) == "true")

    def checkouts(self) -> dict[str, Path]:
        """The folder in which each branch is checked out, by its full name."""
        with self.repo() as repo:
            listing = repo.git.worktree("list", "--porcelain", "-z")
        entries = (
            dict(line.partition(" ")[::2] for line in entry.split("\0"))
            for entry in listing.split("\0\0")
        )
        return {each["branch"]: Path(each["worktree"]) for each in entries if "branch" in each}

    def message(self, commit: str) -> str:
        with self.repo() as repo:
            return str(repo.git.log(commit, "--", n=1, no_show_signature=True, format="%B"))

    def log(self, old: str, new: str, *paths: str) -> list[str]:
        """The messages of the commits after `old` that change these paths, the newest first."""
        literal = (f":(literal){path}" for path in paths)
        with self.repo() as repo:
            listing = repo.git.log(
                f"{old}..{new}", "--", *literal, z=True, no_show_signature=True, format="%B"
            )
        return str(listing).split("\0")[:-1]

    def last_change(self, revision: str, path: str) -> str | None:
        with self.repo() as repo:
            return str(repo.git.rev_list(revision, "--", f":(literal){path}", n=1)) or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        """False too if either does not exist."""
        with suppress(GitError), self.repo() as repo:
            return repo.is_ancestor(older, newer)  # type: ignore[arg-type]
        return False

    def merge_base(self, one: str, other: str) -> str | None:
        with self.repo() as repo:
            return str(repo.git.merge_base(one, other, with_exceptions=False)) or None

    def stashes(self) -> list[str]:
        """Their commits, the newest first."""
        with self.repo() as repo:
            return str(repo.git.stash("list", "--format=%H")).split()


class _Missing(LookupError):
    pass


@cache
def _repo_class() -> type[Repo]:
    """Loaded at first use, since `delegate ls` has no time for it."""
    try:
        import git
    except ImportError as error:  # GitPython runs `git version` as it loads.
        raise SetupError(NO_GIT) from error

    class Commands(git.Git):
        def execute(self, *arguments: Any, **options: Any) -> Any:
            # Beyond the reach of Ctrl-C, or a query that it ended would seem to have said no.
            return super().execute(*arguments, **options, start_new_session=True)

        def _parse_object_header(self, header_line: Any) -> tuple[str, str, int]:
            """GitPython's own refuses an id of SHA-256's length."""
            words = os.fsdecode(header_line).split()
            if words[-1:] == ["missing"]:
                raise _Missing
            if len(words) != 3:
                raise git.GitCommandError("cat-file", stderr="It gave no object.")
            return words[0], words[1], int(words[2])

    class AnyFormatRepo(git.Repo):
        GitCommandWrapperType = Commands

    return AnyFormatRepo
