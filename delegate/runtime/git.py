"""The one place that runs git and translates its failures."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from delegate.runtime.errors import GitError, SetupError

# Set when a hook or an alias calls us; each would aim git at the wrong repository.
LOCATING_VARIABLES = frozenset(
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"]
)
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
_NO_DAEMONS = ["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsmonitor=false"]


@dataclass(frozen=True)
class Git:
    """git, run in one folder."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        """The output of a command that must succeed, less its last line break."""
        result = self.attempt(*arguments, stdin=stdin)
        if result.returncode:
            said = (result.stderr or result.stdout).strip()
            raise GitError(f"`git {arguments[0]}` failed in {self.folder}: {said}")
        return result.stdout.removesuffix("\n")

    def attempt(
        self, *arguments: str | Path, stdin: str = "", holding: Sequence[int] = ()
    ) -> subprocess.CompletedProcess[str]:
        """Run a command that may fail. It shares the locks `holding`, should it outlive us."""
        inherited = {k: v for k, v in os.environ.items() if k not in LOCATING_VARIABLES}
        try:
            # Never killed, by Ctrl-C or by us: half a git command leaves locks and half a tree.
            process = subprocess.Popen(
                ["git", "-C", self.folder, *_NO_DAEMONS, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**inherited, **_VARIABLES, **self.variables},
                start_new_session=True,
                pass_fds=holding,
            )
        except FileNotFoundError:
            raise SetupError("git is not on PATH. Install git 2.38 or newer.") from None
        try:
            output, errors = process.communicate(os.fsencode(stdin))
        except KeyboardInterrupt:
            process.communicate()
            raise
        return subprocess.CompletedProcess(
            arguments, process.returncode, os.fsdecode(output), os.fsdecode(errors)
        )

    def ask(self, *arguments: str | Path) -> str | None:
        """The output of a query, or None if git's answer is no."""
        result = self.attempt(*arguments)
        return None if result.returncode else result.stdout.removesuffix("\n")

    def paths(self, command: str, *arguments: str, stdin: str = "") -> list[str]:
        """The entries that a command lists, whatever characters they hold."""
        return self(command, "-z", *arguments, stdin=stdin).split("\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", revision)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def changed(self, old: str, new: str, *options: str) -> list[str]:
        """The paths that differ between two trees. A renamed file counts under both names."""
        return self.paths("diff-tree", "-r", "--name-only", "--no-renames", *options, old, new)

    def commit_tree(self, tree: str, parents: Iterable[str], message: str) -> str:
        """A commit for bookkeeping: unsigned, and seen by no hook."""
        flags = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        return self("commit-tree", "--no-gpg-sign", *flags, "-m", message, tree)

    def stage(self, paths: Iterable[str]) -> None:
        """Make the index agree with the disk at exactly these paths."""
        self("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(paths))

    def using(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.variables, **variables})


def joined(paths: Iterable[str]) -> str:
    """Paths as git reads them from standard input under `-z`."""
    return "".join(f"{path}\0" for path in paths)
