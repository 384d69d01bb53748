"""Keeping the harness from following a link, or opening a pipe, that untrusted code has made."""

import functools
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from delegate.research.layout import DEFINITION, STUDIES, THEORIES, is_generated
from delegate.research.sources.imports import Read
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git
from delegate.runtime.gitreader import LINK_MODE
from delegate.runtime.templates import listed

_MAX_CODE_BYTES = 500_000_000


def require_plain_program(git: Git) -> None:
    """The harness reads theories and studies, and writes their records, at these very paths."""
    links = [path for path, entry in git.entries("HEAD").items() if entry.mode == LINK_MODE]
    if linked := list(filter(_is_read_by_the_harness, links)):
        raise InputError(f"Theories and studies may not be links. Replace {listed(linked)}.")


def remove_strays(out: Path) -> list[str]:
    """Remove all but files, folders and links within `out`. Returns the names removed."""
    if out.is_symlink() or not out.is_dir():
        existed = os.path.lexists(out)
        out.unlink(missing_ok=True)
        out.mkdir()
        return [out.name] if existed else []
    odd = list(_odd_entries(out, unlock=True))
    strays = [path for path in odd if not _points_down(path, out)]
    # Links to folders that hold such links could form a circle.
    to_folders = [path for path in odd if path not in strays and os.path.isdir(path)]  # noqa: PTH112
    strays += [
        link
        for link in to_folders
        if any(other.is_relative_to(os.path.realpath(link)) for other in to_folders)
    ]
    for path in strays:
        path.unlink()
    return sorted(str(path.relative_to(out)) for path in strays)


def reach_of(path: Path, require_allowed: Callable[[Path], None]) -> list[Path]:
    """Where `path` and the links below it lead. Each place is allowed before it is entered."""
    reached, waiting = list[Path](), [path]
    while waiting:
        real = Path(os.path.realpath(waiting.pop()))
        if not any(real.is_relative_to(each) for each in reached):
            require_allowed(real)
            reached.append(real)
            waiting += filter(Path.is_symlink, _odd_entries(real))
    return reached


def reader_within(root: Path) -> Read:
    """Reads the ordinary files below `root`, and takes any others to be missing."""

    def read(path: str) -> bytes | None:
        real = Path(os.path.realpath(root / path))
        is_there = real.is_relative_to(root) and os.path.isfile(real)  # noqa: PTH113
        return read_plain(real, _MAX_CODE_BYTES) if is_there else None

    return functools.cache(read)


def read_plain(path: Path, limit: int) -> bytes:
    """The start of a file. Nothing, if it is missing or is not an ordinary file."""
    try:
        if stat.S_ISREG(path.lstat().st_mode):
            with path.open("rb") as file:
                return file.read(limit)
    except OSError:
        pass
    return b""


def _odd_entries(top: Path, unlock: bool = False) -> Iterator[Path]:
    """All below `top` that is neither a file nor a folder. `unlock` enters closed folders too."""
    if unlock:
        top.chmod(top.stat().st_mode | stat.S_IRWXU)
    for parent, folders, files in os.walk(top):
        for path in (Path(parent, name) for name in [*folders, *files]):
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode):
                if unlock:
                    path.chmod(mode | stat.S_IRWXU)
            elif not stat.S_ISREG(mode):
                yield path


def _points_down(path: Path, top: Path) -> bool:
    """Whether it is a link that cannot leave `top`, provided that no other link does."""
    if not path.is_symlink():
        return False
    target = path.readlink()
    return ".." not in target.parts and (path.parent / target).is_relative_to(top)


def _is_read_by_the_harness(link: str) -> bool:
    path = link.lower()  # Some file systems ignore case.
    parts = path.split("/")
    if parts[0] == STUDIES:
        return len(parts) <= 2 or parts[2] == DEFINITION or is_generated(path)
    return f"{THEORIES}/".startswith(f"{path}/") or path.startswith(f"{THEORIES}/")
