"""Writing into a folder that confined code can write too, without following a link that it left."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def plant_folder(root: Path, path: str | PurePath) -> None:
    with _opened(root, PurePath(path)):
        pass


def plant_file(root: Path, path: str | PurePath, content: str | bytes, mode: int = 0o600) -> None:
    path = PurePath(path)
    with _opened(root, path.parent) as folder:
        _remove(folder, path.name)
        made = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
        with os.fdopen(made, "wb") as file:
            file.write(os.fsencode(content))


def plant_link(root: Path, path: str | PurePath, target: Path) -> None:
    path = PurePath(path)
    with _opened(root, path.parent) as folder:
        _remove(folder, path.name)
        os.symlink(target, path.name, dir_fd=folder)


def uproot(root: Path, path: str | PurePath) -> None:
    path = PurePath(path)
    with _opened(root, path.parent) as folder:
        _remove(folder, path.name)


def is_reached_without_links(root: Path, path: str | PurePath) -> bool:
    """Whether the folder that holds `path` really lies in `root`."""
    return (root / path).parent.resolve() == (root.resolve() / path).parent


@contextmanager
def _opened(root: Path, path: PurePath) -> Iterator[int]:
    """The folder at `path`, made if need be. Whatever else is in its way is removed."""
    root.mkdir(parents=True, exist_ok=True)
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in path.parts:
            if not _is_folder(folder, name):
                _remove(folder, name)
                os.mkdir(name, dir_fd=folder)
            inner = os.open(name, _FOLDER, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def _is_folder(folder: int, name: str) -> bool:
    with suppress(FileNotFoundError):
        return stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
    return False


def _remove(folder: int, name: str) -> None:
    if _is_folder(folder, name):
        shutil.rmtree(name, dir_fd=folder)
    else:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)
