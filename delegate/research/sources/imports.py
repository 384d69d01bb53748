"""The files that a Python module rests on, found by reading it and without running it."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

Read = Callable[[str], bytes | None]
"""A file's content by its path, or None if there is no such file."""

# Parsing with `ast` would slow `status` by a second. A false match is harmless: it names no file.
_IMPORT = re.compile(
    r"""(?:^|[:;])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n;#])*)"""
    r"""|(?:import_module|__import__)\(\s*["']([\w.]+)["']""",
    re.MULTILINE,
)


def files_of(module: str, folders: Sequence[str] = ("",)) -> list[str]:
    """Where a module, and each package above it, may lie under any of `folders`."""
    parts = module.split(".")
    stems = [
        posixpath.join(folder, *parts[:length])
        for folder in folders
        for length in range(1, len(parts) + 1)
    ]
    return [path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")]


def closure(starts: Iterable[str], read: Read, folders: Sequence[str] = ("",)) -> list[str]:
    """The files in `starts` that exist, and all that they import, inside functions too."""
    found, seen, waiting = [], set[str](), list(starts)
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        if (content := read(path)) is not None:
            found.append(path)
            if path.endswith(".py"):
                waiting += _imported(path, content, tuple(folders))
    return sorted(found)


@lru_cache(4096)
def _imported(path: str, content: bytes, folders: tuple[str, ...]) -> set[str]:
    files = set[str]()
    for module in _modules(content.decode(errors="replace")):
        name = module.lstrip(".")
        if dots := len(module) - len(name):
            package = "/".join(path.split("/")[:-dots])
            files.update(files_of(name, [package]) if name else [])
        else:
            files.update(files_of(name, folders))
    return files


def _modules(text: str) -> Iterator[str]:
    """Every name that may be a module: `from a import b` gives `a` and `a.b`."""
    # A comment among the names may hold a bracket.
    for source, names, dynamic in _IMPORT.findall(re.sub(r"(?m)(?<=[\s,(])#.*$", "", text)):
        yield from filter(None, [source, dynamic])
        prefix = source if source.endswith(".") or not source else f"{source}."
        yield from (prefix + name for name in re.findall(r"\w[\w.]*", names))
