"""Telling what a tool made, and can make again, from work. A name alone never decides."""

import functools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from delegate.runtime.git import Git, joined

# What each tool leaves in a folder that it fills.
_STAMPS = {
    "node_modules": (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"),
    ".pnpm-store": ("v3", "v10", "v11"),
    ".hypothesis": ("examples", "constants", "unicode_data"),
}
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


class CacheFinder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_cache = functools.cache(self._look)

    def around(self, path: str) -> str | None:
        """The outermost cache that is `path` or holds it."""
        pure = PurePosixPath(path)
        found = filter(self._is_cache, [*reversed(pure.parents[:-1]), pure])
        return next(map(str, found), None)

    def _look(self, path: PurePosixPath) -> bool:
        place = self._root / path
        if not os.path.isdir(place):  # noqa: PTH112
            return is_litter(place)
        return (
            _head(place / "CACHEDIR.TAG").startswith(_CACHE_TAG)
            or all(os.path.lexists(place / each) for each in ("pyvenv.cfg", "bin/python"))
            or any(os.path.lexists(place / each) for each in _STAMPS.get(path.name, ()))
        )


def is_litter(file: Path) -> bool:
    """Python's bytecode and the Finder's notes, which appear by themselves."""
    if file.parent.name == "__pycache__" and file.suffix == ".pyc":
        return _head(file)[2:4] == b"\r\n"
    return file.name == ".DS_Store" and _head(file)[4:8] == b"Bud1"


def is_compiled(file: Path) -> bool:
    return file.name.endswith((".abi3.so", ".o")) and _head(file).startswith(_MACHINE_CODE)


def sort_new_files(git: Git) -> tuple[list[str], list[str]]:
    """The files that git neither tracks nor ignores: those that are work, and the caches."""
    finder = CacheFinder(git.folder)
    cache_of = {
        p: finder.around(p) for p in git.paths("ls-files", "--others", "--exclude-standard")
    }
    caches = {cache for cache in cache_of.values() if cache}
    caches -= _asked_for(git, caches)
    if caches:  # One that the project commits, as it may vendor its packages, is part of it.
        caches -= {finder.around(path) for path in git.paths("ls-files")}
    work = [path for path, cache in cache_of.items() if cache not in caches]
    return work, sorted(cache for cache in caches if not is_litter(git.folder / cache))


def _asked_for(git: Git, paths: Iterable[str]) -> set[str]:
    """Those that a `!` line of a .gitignore names."""
    answers = git.attempt("check-ignore", "-z", "--verbose", "--stdin", stdin=joined(paths))
    fields = answers.stdout.split("\0")[:-1]
    return {path for rule, path in zip(fields[2::4], fields[3::4], strict=True) if rule[0] == "!"}


def _head(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file():  # Opening a pipe would hang.
            with file.open("rb") as opened:
                return opened.read(64)
    return b""
