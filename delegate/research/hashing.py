"""Names for things by their content."""

import hashlib
import json
from pathlib import Path

from delegate.runtime.errors import InputError


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_value(value: object) -> str:
    return of_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def of_path(path: Path) -> str:
    """A file's bytes, or the names and bytes of all files in a folder."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        files = (file for file in path.rglob("*") if file.is_file())
        return of_value({file.relative_to(path).as_posix(): of_path(file) for file in files})
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def seed_from(*parts: object) -> int:
    """A seed that has nothing in common with that of other parts, and fits any generator."""
    return int(of_value(parts), 16) % 2**31
