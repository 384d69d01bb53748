"""What untrusted code has changed in its checkout, found without running git there."""

import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from delegate.research.layout import is_generated
from delegate.research.sources.environment import SOURCE_SUFFIXES
from delegate.research.sources.tree import Files
from delegate.runtime import hashing
from delegate.runtime.changes import changed_keys
from delegate.runtime.git import Git, joined


class CheckoutWatch:
    """Watches the tracked files and untracked sources of `folder`.

    `git` runs in a second, clean checkout of the same commit.
    """

    def __init__(self, folder: Path, git: Git) -> None:
        self._folder, self._git = folder, git
        self._tracked = {path for path in git.paths("ls-files") if not is_generated(path)}
        self._parents = {str(parent) for path in self._tracked for parent in Path(path).parents}
        self._ignored: dict[str, bool] = {}
        self._start = self._files()

    def unlike_the_commit(self, matters: Callable[[str], bool]) -> list[str]:
        """The tracked files that `setup` had changed before the watch began."""
        paths = sorted(filter(matters, self._tracked))
        return [path for path in paths if self._start.get(path) != _mark(self._git.folder / path)]

    def changes(self, is_code: Callable[[str], bool]) -> list[str]:
        changed = changed_keys(self._start, self._files())
        return [path for path in changed if path in self._tracked or is_code(path)]

    def _files(self) -> Files:
        found, level = list[str](), [""]
        while level:
            folders, sources = list[str](), list[str]()
            for parent in level:
                for entry in self._entries(parent):
                    path = parent + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{path}/")
                    elif path in self._tracked:
                        found.append(path)
                    elif path.endswith(SOURCE_SUFFIXES):
                        sources.append(path)
            self._learn_ignored([*folders, *sources])
            found += [path for path in sources if not self._ignored[path]]
            level = [p for p in folders if p[:-1] in self._parents or not self._ignored[p]]
        return marks_of(self._folder, found)

    def _entries(self, parent: str) -> list[os.DirEntry[str]]:
        try:
            entries = [each for each in os.scandir(self._folder / parent) if each.name != ".git"]
        except OSError:
            return []
        # An environment or a cache brings a .gitignore of its own.
        ignores_itself = any(each.name == ".gitignore" for each in entries)
        is_tracked = (parent[:-1] or ".") in self._parents or parent[:-1] in self._tracked
        return [] if ignores_itself and not is_tracked else entries

    def _learn_ignored(self, paths: list[str]) -> None:
        if new := [path for path in paths if path not in self._ignored]:
            asked = joined(f"./{path}" for path in new)
            answer = self._git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
            ignored = set(answer.stdout.split("\0"))
            self._ignored |= {path: f"./{path}" in ignored for path in new}


def marks_of(folder: Path, paths: Iterable[str]) -> Files:
    return {path: mark for path in paths if (mark := _mark(folder / path))}


def _mark(path: Path) -> str | None:
    """Tells what a file or a link holds. None for anything else."""
    try:
        mode = path.lstat().st_mode
    except OSError:
        return None
    if stat.S_ISLNK(mode):
        return f"link to {path.readlink()}"
    return hashing.of_path(path) if stat.S_ISREG(mode) else None
