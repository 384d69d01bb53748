"""Running the git commands that change a repository, or that work on its index and files.

Unlike GitPython's, these can inherit a lock and outlive the harness.
"""

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from delegate.runtime.errors import GitError, SetupError
from delegate.runtime.gitreader import (
    LOCATING_VARIABLES,
    NO_GIT,
    QUIET_VARIABLES,
    SETTINGS,
    GitReader,
)


class UncommittedFile(NamedTuple):
    path: str
    differs_from_index: bool


class Git(GitReader):
    """git, run in one folder."""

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
        process = self._start(arguments, holding)
        try:
            output, errors = process.communicate(os.fsencode(stdin))
        except KeyboardInterrupt:
            process.communicate()
            raise
        return subprocess.CompletedProcess(
            arguments, process.returncode, os.fsdecode(output), os.fsdecode(errors)
        )

    @contextmanager
    def moving(
        self, ref: str, old: str, new: str, why: str, holding: Sequence[int] = ()
    ) -> Iterator[None]:
        """Lock `ref`, and HEAD if that names it. It moves once the block ends without an error."""
        with self._start(["update-ref", "-m", why, "--stdin"], holding) as process:

            def order(lines: str, answer: str) -> None:
                assert process.stdin
                assert process.stdout
                assert process.stderr
                os.write(process.stdin.fileno(), os.fsencode(lines))
                if f"{answer}: ok\n".encode() not in process.stdout:
                    raise GitError(os.fsdecode(process.stderr.read()).strip())

            order(f"start\nupdate {ref} {new} {old}\nprepare\n", "prepare")
            yield
            order("commit\n", "commit")

    def _start(
        self, arguments: Sequence[str | Path], holding: Sequence[int]
    ) -> subprocess.Popen[bytes]:
        inherited = {k: v for k, v in os.environ.items() if k not in LOCATING_VARIABLES}
        settings = [word for setting in SETTINGS for word in ("-c", setting)]
        try:
            # Never killed, by Ctrl-C or by us: half a git command leaves locks and half a tree.
            return subprocess.Popen(
                ["git", "-C", self.folder, *settings, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**inherited, **QUIET_VARIABLES, **self.variables},
                start_new_session=True,
                pass_fds=holding,
            )
        except FileNotFoundError:
            raise SetupError(NO_GIT) from None

    def ask(self, *arguments: str | Path) -> str | None:
        """The output of a query, or None if git's answer is no."""
        result = self.attempt(*arguments)
        return None if result.returncode else result.stdout.removesuffix("\n")

    def paths(self, command: str, *arguments: str, stdin: str = "") -> list[str]:
        """The entries that a command lists, whatever characters they hold."""
        return self(command, "-z", *arguments, stdin=stdin).split("\0")[:-1]

    def uncommitted(self) -> list[UncommittedFile]:
        """Every file that `git status` would list."""
        entries = self.paths("status", "--porcelain", "--no-renames", "--untracked-files=all")
        return [UncommittedFile(entry[3:], entry[1] != " ") for entry in entries]

    def own_path(self, name: str) -> Path:
        """Where git keeps a file of its own, such as `index` or `hooks`, for this checkout."""
        return Path(self("rev-parse", "--path-format=absolute", "--git-path", name))

    def is_set(self, key: str) -> bool:
        return self.ask("config", "--bool", key) == "true"

    def store_text(self, text: str) -> str:
        """The id of a new blob."""
        return self("hash-object", "-w", "--stdin", stdin=text)

    def commit_tree(self, tree: str, parents: Iterable[str], message: str) -> str:
        """A commit for bookkeeping: unsigned, and seen by no hook."""
        flags = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        return self("commit-tree", "--no-gpg-sign", *flags, "-m", message, tree)

    def stage(self, paths: Iterable[str]) -> None:
        """Make the index agree with the disk at exactly these paths."""
        self("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(paths))

    def on_paths(self, *arguments: str, paths: Iterable[str]) -> None:
        """Run a command on exactly these paths, however many and whatever they are called."""
        if listing := joined(paths):
            flags = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self.using(GIT_LITERAL_PATHSPECS="1")(*arguments, *flags, stdin=listing)

    def using(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.variables, **variables})


def joined(paths: Iterable[str]) -> str:
    """Paths as git reads them from standard input under `-z`."""
    return "".join(f"{path}\0" for path in paths)
