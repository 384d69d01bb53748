"""The working tree in which a research command runs, its store, and its commits."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from delegate.research.layout import folder_of
from delegate.runtime.documents import read_toml
from delegate.runtime.errors import GitError, InputError, SetupError
from delegate.runtime.git import Git
from delegate.runtime.locks import Lock

if TYPE_CHECKING:
    from delegate.runtime.store import Store

STORE_VARIABLE = "DELEGATE_STORE"
CHECKOUT_VARIABLE = "DELEGATE_CHECKOUT"


@dataclass(frozen=True)
class Checkout:
    root: Path
    own_git_folder: Path
    common_git_folder: Path
    git_variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def around(cls, folder: Path) -> Self:
        places = ("--show-toplevel", "--git-dir", "--git-common-dir")
        found = Git(folder).attempt("rev-parse", "--path-format=absolute", *places)
        if found.returncode:
            raise SetupError(
                f"Studies live in a git repository, and git finds none at {folder}: "
                f"{found.stderr.strip()}"
            )
        root, own, common = map(Path, found.stdout.splitlines()[-3:])
        return cls(root, own, common)

    @property
    def git(self) -> Git:
        return Git(self.root, self.git_variables)

    @property
    def main(self) -> Path:
        """The checkout that the worktrees were made from, where ignored data lies."""
        own, common = self.own_git_folder, self.common_git_folder
        # A run's sandbox replaces git's folder, so the harness names the checkout in a variable.
        users = os.environ.get(CHECKOUT_VARIABLE)
        if (
            users
            and (self.root / ".git").is_file()
            and (own == common or own.is_relative_to(users))
        ):
            return Path(users)
        return common.parent if common.name == ".git" else self.root

    def folder(self, study: str) -> Path:
        return self.root / folder_of(study)

    def find(self, path: str) -> Path | None:
        """A file or folder that a study names. A worktree borrows what only the main one has."""
        places = (base / path for base in (self.root, self.main))
        return next((place for place in places if os.path.exists(place)), None)  # noqa: PTH110

    def store(self) -> "Store":
        from delegate.runtime.store import Store  # Slow to load, and `status` needs none.

        if override := os.environ.get(STORE_VARIABLE):
            return Store(override)
        config = self.root / "delegate.toml"
        place = read_toml(config).get("store") if config.exists() else None
        if place is None:
            return Store(self.common_git_folder / "delegate" / "store")
        if not isinstance(place, str) or not place.strip():
            raise InputError(f"{config}: store: name a folder, not {place!r:.60}.")
        return Store(place if "://" in place else self.main / Path(place).expanduser())

    def holding(self, study: str) -> AbstractContextManager[None]:
        """Lock a study's files in this checkout, or raise if another process has them."""
        lock = Lock(self.own_git_folder / "delegate" / f"{folder_of(study)}.lock")
        return lock.held_or_refused(
            lambda pid: f"Study {study} is in use by process {pid}. Wait for it."
        )

    def commit(self, message: str, generated: Sequence[str], written: Sequence[str] = ()) -> None:
        """Commit what has changed at these paths, and nothing else that is staged.

        `generated` files go in even if git ignores them. `written` ones are ordinary pathspecs.
        """
        present = [path for path in generated if (self.root / path).exists()]
        with Lock(self.own_git_folder / "delegate" / "commit.lock").held():
            try:
                changed = self._stage(present, "--force") + self._stage(written, "--all")
                if changed:
                    literally = self.git.using(GIT_LITERAL_PATHSPECS="1")
                    literally("commit", "--quiet", "--only", "-m", message, "--", *changed)
            except GitError as error:
                raise GitError(
                    f"{error}\nNothing is lost. Fix that, and run the command again."
                ) from error

    def _stage(self, pathspecs: Sequence[str], option: str) -> list[str]:
        if not pathspecs:
            return []
        self.git("add", option, "--", *pathspecs)
        return self.git.paths("diff", "--cached", "--name-only", "--no-renames", "--", *pathspecs)
