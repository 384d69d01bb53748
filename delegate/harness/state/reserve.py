"""A little room kept aside, so that the commands that free room can work on a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from delegate.harness.state.repository import Repository
from delegate.runtime.errors import DiskFullError
from delegate.runtime.files import write_atomically

# In pieces, as whatever filled the disk may take each as soon as it is released.
PIECES, PIECE_BYTES = 10, 200_000


def keep(repository: Repository) -> None:
    with suppress(DiskFullError):
        for piece in _pieces(repository):
            if not piece.exists():
                write_atomically(piece, os.urandom(PIECE_BYTES))  # Which nothing compresses.


def is_disk_full(repository: Repository) -> bool:
    return _free(repository) < PIECES * PIECE_BYTES


def release_if_needed(repository: Repository) -> None:
    if _free(repository) < PIECE_BYTES // 2:
        with suppress(StopIteration):
            next(filter(Path.exists, _pieces(repository))).unlink(missing_ok=True)


def _free(repository: Repository) -> int:
    return shutil.disk_usage(repository.git_folder).free


def _pieces(repository: Repository) -> list[Path]:
    return [repository.git_folder / "delegate" / "reserve" / str(each) for each in range(PIECES)]
