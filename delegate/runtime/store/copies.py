"""The cache of remote bytes, whose size is bounded over all of this machine's processes.

The least recently used go first. A copy is named after what it holds, so none is ever stale.
"""

import fcntl
import hashlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from delegate.runtime import hashing
from delegate.runtime.errors import DiskFullError
from delegate.runtime.files import atomic, cache_folder
from delegate.runtime.locks import Lock, try_lock
from delegate.runtime.store.folder import ABANDONED_AFTER_SECONDS
from delegate.runtime.store.variables import CACHE_GB

SHARE_AFTER_EVICTION = 0.9
"""Evicting looks at every copy, so it makes room for many at once."""

_DIGEST_BYTES = 32
_pinned = threading.local()


def content(identity: str, fetch: Callable[[], bytes]) -> bytes:
    """What `fetch` gives, which must always be the same for one `identity`."""
    path = _path(identity, "")
    # The caller can have the bytes without the cache, so a full or read-only disk stops nothing.
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(_fetching("content", path))
            os.utime(path)
            kept = path.read_bytes()
            if hashlib.sha256(body := kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
                return body
        body = fetch()
        # Written under the lock, or an eviction meanwhile would not count it.
        with suppress(DiskFullError, OSError), _counting():
            if _make_room(_DIGEST_BYTES + len(body)):
                with atomic(path) as copy:
                    copy.write(hashlib.sha256(body).digest() + body)
        return body


def file(identity: str, suffix: str, size: int, download: Callable[[IO[bytes]], None]) -> Path:
    """A file of what `download` writes, safe from eviction until this thread asks for another."""
    path = _path(identity, suffix)
    vars(_pinned).pop("pin", None)
    with _fetching("file", path):
        while True:
            with suppress(FileNotFoundError):
                _pinned.pin = _Pin(path)
                if path.stat().st_size == size:
                    os.utime(path)
                    return path
            with _counting():
                _make_room(size)
            with atomic(path) as copy:
                download(copy)
                size = copy.tell()


class _Pin:
    """A shared lock on a copy, for as long as this object lives."""

    _descriptor: int | None = None

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        fcntl.flock(self._descriptor, fcntl.LOCK_SH)

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._descriptor is not None:
            close(self._descriptor)


def _folder() -> Path:
    return cache_folder() / "copies"


def _path(identity: str, suffix: str) -> Path:
    return _folder() / f"{hashing.of_text(identity)[:40]}{suffix[:20]}"


@contextmanager
def _fetching(kind: str, path: Path) -> Iterator[None]:
    """A lock, so that processes that want the same bytes fetch them only once.

    Many copies share a lock. Each kind has its own, since fetching content may take a whole file.
    """
    with Lock(cache_folder() / "copying" / f"{kind}-{path.name[:2]}").held():
        yield


def _counting() -> AbstractContextManager[int]:
    """The lock that `_make_room` needs."""
    return Lock(cache_folder() / "copying" / "eviction").held()


def _make_room(size: int) -> bool:
    """Reserve `size` bytes, evicting other copies if needed. False if they could never fit."""
    folder, tally = _folder(), cache_folder() / "copying" / "bytes"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        used = int(tally.read_text())
    except (FileNotFoundError, ValueError):
        used = None
    # On a small disk, half of what could be had is left to everything else.
    bound = min(1e9 * CACHE_GB.value(), ((used or 0) + shutil.disk_usage(folder).free) / 2)
    if used is None or used + size > bound:
        used = _evict(folder, SHARE_AFTER_EVICTION * bound - size)
    tally.write_text(str(used + size))
    return size <= bound


def _evict(folder: Path, target: float) -> int:
    """Remove the oldest copies until `target` bytes are left. Returns how many are."""
    found = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append((status.st_mtime, status.st_size, path))
    used = sum(size for _, size, _ in found)
    for touched, size, path in sorted(found):
        if used <= target:
            break
        if path.name.startswith(".") and time.time() - touched < ABANDONED_AFTER_SECONDS:
            continue
        with suppress(FileNotFoundError), path.open("rb") as copy:
            if try_lock(copy.fileno()):  # Otherwise it is pinned.
                path.unlink()
                used -= size
    return used
