"""Names for things by their content."""

import hashlib
import json
import time
from functools import lru_cache
from pathlib import Path

from delegate.runtime.errors import InputError

_SETTLED_SECONDS = 2
"""A file system's clock may tick this slowly, so a newer file can change and keep its times."""


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_value(value: object) -> str:
    return of_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def of_path(path: Path) -> str:
    """A file's bytes, or the names and bytes of all files in a folder, less Python's caches."""
    try:
        if path.is_file():
            status = path.stat()
            if time.time() - status.st_ctime < _SETTLED_SECONDS:
                return _of_file(path)
            return _remembered(path, status.st_ino, status.st_size, status.st_ctime_ns)
        files = {file.relative_to(path): file for file in path.rglob("*") if file.is_file()}
        kept = (name for name in files if "__pycache__" not in name.parts)
        return of_value({name.as_posix(): of_path(files[name]) for name in kept})
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def seed_from(*parts: object) -> int:
    """A seed that has nothing in common with that of other parts, and fits any generator."""
    return int(of_value(parts), 16) % 2**31


def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(200_000)
def _remembered(path: Path, *stamp: int) -> str:
    """Inputs are verified at every step, and may be large."""
    return _of_file(path)
