"""A little room kept aside, so that the commands that free room can work on a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from delegate.harness.state.repository import Repository
from delegate.runtime.errors import DiskFullError
from delegate.runtime.files import write_atomically

BYTES = 1_000_000


def keep(repository: Repository) -> None:
    if not _path(repository).exists():
        with suppress(DiskFullError):
            write_atomically(_path(repository), os.urandom(BYTES))  # Which nothing compresses.


def is_disk_full(repository: Repository) -> bool:
    return shutil.disk_usage(repository.git_folder).free < BYTES


def release_if_needed(repository: Repository) -> None:
    if is_disk_full(repository):
        _path(repository).unlink(missing_ok=True)


def _path(repository: Repository) -> Path:
    return repository.git_folder / "delegate" / "reserve"
