"""A checkout of any commit, built once and kept in the user's cache."""

import json
import math
import os
import secrets
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from delegate.runtime import hashing
from delegate.runtime.documents import parse_toml, read_toml
from delegate.runtime.errors import GitError, InputError
from delegate.runtime.files import cache_folder, remove_tree, write_atomically
from delegate.runtime.git import Git
from delegate.runtime.gitreader import LOCATING_VARIABLES, SUBMODULE_MODE
from delegate.runtime.locks import Lock, try_lock
from delegate.runtime.output import note
from delegate.runtime.processes import Place, run_to_end
from delegate.runtime.templates import code

CONFIG = "delegate.toml"
_MADE = ".git/delegate-made"

_OF_THE_USERS_CHECKOUT = {"VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR"}


class BuildError(InputError):
    """A commit does not build. The message ends with what the build printed."""


@dataclass(frozen=True)
class Build:
    commit: str
    folder: Path
    origin: Path
    """The user's checkout."""
    use: BinaryIO
    """Locked while this build is in use, so that nobody tidies it."""

    def place(self) -> Place:
        """Where a command finds this commit's programs and modules, and not the user's."""
        withheld = _OF_THE_USERS_CHECKOUT | LOCATING_VARIABLES
        variables = {name: value for name, value in os.environ.items() if name not in withheld}
        variables["PWD"] = str(self.folder)
        variables["PATH"] = self._search_path("PATH", self.folder / ".venv" / "bin")
        # An editable install would otherwise import the user's working tree.
        variables["PYTHONPATH"] = self._search_path("PYTHONPATH", self.folder, self.folder / "src")
        return Place(self.folder, variables, secrets.token_hex(8))

    def _search_path(self, variable: str, *first: Path) -> str:
        """The variable's folders, after this commit's copies of those in the user's checkout."""
        users = [Path(each) for each in os.environ.get(variable, "").split(os.pathsep) if each]
        inside = [each for each in users if each.is_relative_to(self.origin)]
        own = [self.folder / each.relative_to(self.origin) for each in inside]
        return os.pathsep.join(map(str, dict.fromkeys([*first, *own, *users])))


def commit_of(git: Git, revision: str) -> str:
    """The full id of the commit that a branch, a tag or any other revision names now."""
    is_a_name = revision.isprintable() and revision.strip() and not revision.startswith(("-", "^"))
    found = is_a_name and git.resolve(revision)
    if not (commit := found and git.resolve(f"{found}^{{commit}}")):
        raise InputError(
            f"{revision!r:.100} names no commit in {git.folder}. Check the name, or fetch it."
        )
    return commit


def setup_of(git: Git, commit: str) -> list[str]:
    """The `setup` in the commit's own delegate.toml, or else that in the checkout's."""
    source, lines = f"{CONFIG} of commit {commit[:12]}", None
    if (content := git.content(commit, CONFIG)) is not None:
        lines = parse_toml(content, source).get("setup")
    if lines is None and (git.folder / CONFIG).exists():
        source, lines = CONFIG, read_toml(git.folder / CONFIG).get("setup")
    lines = [lines] if isinstance(lines, str) else lines or []
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise InputError(f"{source}: setup: write a list of shell commands.")
    return lines


def built(
    git: Git, commit: str, setup: Sequence[str] | None = None, tell: Callable[[str], None] = note
) -> Build:
    """The kept build of `commit`, a full id. `git` runs in the root of the user's checkout.

    It is made with the shell lines `setup`, by default the project's. Raises `BuildError`.
    """
    lines = setup_of(git, commit) if setup is None else list(setup)
    objects = git.own_path("objects")
    # Outside the repository, where no build tool finds the user's files by looking upward.
    name = f"{commit[:12]}-{hashing.of_value([commit, lines, str(objects)])[:12]}"
    folder = cache_folder().resolve() / "builds" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    build = Build(commit, folder, git.folder, folder.with_suffix(".use").open("ab"))
    weakref.finalize(build, build.use.close)
    waiting = f"Waiting for another process, which is building commit {commit[:12]}."
    with Lock(build.folder.with_suffix(".lock")).held(waiting=lambda: tell(waiting)):
        if not _is_intact(build.folder):
            tell(f"Building commit {commit[:12]} in {build.folder}")
            remove_tree(build.folder)
            try:
                _check_out(git, commit, build.folder)
                for line in lines:
                    _run(line, build)
            except BaseException:
                remove_tree(build.folder)
                raise
            write_atomically(folder / _MADE, json.dumps(_untracked_in(folder)))
            write_atomically(_mark_of(folder), _edits_in(folder))
        elif try_lock(build.use.fileno()):
            # What an earlier study left, such as a cache, would favour this arm alone.
            for path in {*_untracked_in(folder)} - {*json.loads((folder / _MADE).read_text())}:
                Git(folder)("--literal-pathspecs", "clean", "-ffdxq", "--", path)
        try_lock(build.use.fileno(), shared=True)
    return build


def _untracked_in(folder: Path) -> list[str]:
    return sorted(Git(folder).paths("ls-files", "--others", "--directory"))


def _mark_of(folder: Path) -> Path:
    """Written last, so that a build that was killed is made again."""
    return folder / ".git" / "delegate-built"


def _is_intact(folder: Path) -> bool:
    with suppress(FileNotFoundError, GitError):
        return (folder / _MADE).exists() and _mark_of(folder).read_text() == _edits_in(folder)
    return False


def _edits_in(folder: Path) -> str:
    """A hash of the tracked files that differ from the commit, as setup may leave a lock file.

    Each study lays its own folder over the build, so `studies` does not count.
    """
    edited = Git(folder).paths("diff", "--name-only", "--no-renames", "HEAD", "--", ":!studies")
    return hashing.of_value({path: hashing.of_path(folder / path) for path in edited})


def _check_out(git: Git, commit: str, folder: Path) -> None:
    """A repository that borrows the user's objects. Unlike a worktree, it leaves no trace there."""
    git("init", "--quiet", f"--object-format={git('rev-parse', '--show-object-format')}", folder)
    own = folder / ".git"
    write_atomically(own / "objects/info/alternates", os.fsencode(f"{git.own_path('objects')}\n"))
    # The user's git writes the files, because it has their filters and their Git LFS objects.
    writer = git.using(GIT_INDEX_FILE=str(own / "index"), GIT_WORK_TREE=str(folder))
    whole = ("--no-sparse-checkout", "--no-recurse-submodules")
    writer("-c", "core.splitIndex=false", "read-tree", "--reset", "-u", *whole, commit)
    Git(folder)("update-ref", "--no-deref", "HEAD", commit)
    for path, entry in git.entries(commit).items():
        if entry.mode == SUBMODULE_MODE and (git.folder / path / ".git").exists():
            _check_out(Git(git.folder / path, git.variables), entry.id, folder / path)


def _run(line: str, build: Build) -> None:
    flags = "-ec" if "\n" in line.strip() else "-c"  # Each line of a script must succeed.
    place = build.place().using(DELEGATE_CHECKOUT=str(build.origin))
    with TemporaryDirectory(prefix="delegate-build-") as scratch:
        ended = run_to_end(["sh", flags, line], place, Path(scratch, "log"), math.inf)
    if ended.code != 0:
        raise BuildError(
            f"Commit {build.commit[:12]} does not build: {code(line)} exited with {ended.code}.\n"
            f"{ended.output}".strip()
        )
