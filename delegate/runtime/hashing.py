"""SHA-256 hashes of values, files and folders, and the list of a package's files."""

import hashlib
import json
import os
import time
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from delegate.runtime.errors import InputError

_SETTLED_SECONDS = 2
"""A file system's clock may tick this slowly, so a newer file can change and keep its times."""
_BUILD_FOLDERS = ("__pycache__", "target")


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_text(text: str) -> str:
    return of_bytes(text.encode())


def of_value(value: object) -> str:
    return of_text(json.dumps(value, sort_keys=True, separators=(",", ":")))


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_path(path: Path) -> str:
    """A file's bytes, or the names and bytes of all files in a folder, less Python's caches."""
    try:
        if path.is_file():
            status = path.stat()
            if time.time() - status.st_ctime < _SETTLED_SECONDS:
                return of_file(path)
            return _remembered(path, status.st_ino, status.st_size, status.st_ctime_ns)
        files = {file.relative_to(path): file for file in path.rglob("*") if file.is_file()}
        kept = (name for name in files if "__pycache__" not in name.parts)
        return of_value({name.as_posix(): of_path(files[name]) for name in kept})
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def seed_from(*parts: object) -> int:
    """A seed that has nothing in common with that of other parts, and fits any generator."""
    return int(of_value(parts), 16) % 2**31


def package_files(package: str) -> dict[str, Path]:
    """The files of the package that Python would import now, by `package/path`. Empty if none."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return {}
    origin = Path(spec.origin)
    if not spec.submodule_search_locations:
        return {origin.name: origin}
    folder = origin.parent.resolve()
    return {file.relative_to(folder.parent).as_posix(): file for file in source_files(folder)}


def source_files(folder: Path) -> list[Path]:
    """All files under `folder`, except hidden ones and what Python and cargo build."""
    found: list[Path] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name[0] != "." and name not in _BUILD_FOLDERS]
        found += [Path(parent, name) for name in files if name[0] != "."]
    return sorted(found)


@lru_cache(200_000)
def _remembered(path: Path, *stamp: int) -> str:
    """Cached, since a study checks its inputs before every step, and they may be large."""
    return of_file(path)
