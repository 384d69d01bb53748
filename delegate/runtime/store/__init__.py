"""Where datasets and runs are kept: whole objects under keys such as `checkpoints/step-5`.

The interface is an object store's, on a folder as on `s3://`. Nothing is appended to or changed in
place, and the only way for two writers to agree is that one of them creates a key first.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate.runtime.errors import InputError, LostLockError, SetupError
from delegate.runtime.store import leases
from delegate.runtime.store.bucket import Bucket
from delegate.runtime.store.folder import Folder
from delegate.runtime.store.mirror import mirrored, snapshot
from delegate.runtime.store.variables import LEASE_SECONDS

_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_LOCK = ".lock"


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_meant_for_s3(path: str | Path) -> bool:
    """Taken for a path, it would be a folder called `s3:`, and lost with this machine."""
    return str(path).lower().startswith("s3:")


def absolute(location: str) -> str:
    """The one spelling of a folder, file or URL, whatever the current folder is."""
    return Bucket(location).location if is_url(location) else os.path.realpath(location)


class Store:
    """The objects in a folder, or under a bucket's prefix. Nothing is made until a write."""

    def __init__(self, location: str | Path) -> None:
        self._name = str(location)
        if not self._name:
            raise InputError("The name of a dataset or run is empty. Name a folder.")
        self.is_remote = is_url(self._name)
        if not self.is_remote and is_meant_for_s3(self._name):
            raise InputError(f"{self._name} is no URL. Write s3://BUCKET/PREFIX, with two slashes.")
        self._objects = Bucket(self._name) if self.is_remote else Folder(self._name)
        self.location = self._objects.location
        self._parent: Store | None = None
        self._lease: leases.Lease | None = None

    def __str__(self) -> str:
        return self._name

    def __reduce__(self) -> tuple[type["Store"], tuple[str]]:
        """Another process gets the place alone, and reaches it with keys of its own."""
        return Store, (self.location,)

    def __truediv__(self, folder: str) -> "Store":
        inner = Store(self.name_of(folder))
        inner._parent = self
        return inner

    def name_of(self, key: str) -> str:
        """An object's place as the user would write it."""
        return f"{self._name.rstrip('/')}/{key}"

    def read(self, key: str, part: range | None = None) -> bytes | None:
        """An object's content, or those of the bytes in `part` that it has. None if it is gone."""
        return self._objects.read(key, part)

    def exists(self, key: str) -> bool:
        return self._objects.exists(key)

    def keys(self, folder: str = "") -> list[str]:
        """The full key of every object at any depth under `folder`, sorted."""
        return sorted(key for key in self._objects.keys(folder) if not _is_lock(key))

    def top_keys(self) -> list[str]:
        """The keys that lie in no folder, sorted. No folder is entered to find them."""
        return sorted(self._objects.top_keys())

    def versions(self) -> dict[str, str]:
        """By key, a tag that changes with an object's content. Under "" if this names an object."""
        assert isinstance(self._objects, Bucket), "a file is known by its bytes"
        return {key: tag for key, tag in self._objects.versions().items() if not _is_lock(key)}

    def local(self, key: str) -> Path:
        """A file that holds the object, to read or to map into memory.

        A bucket's is a copy in the cache, which is sure to stay until this thread asks for another.
        """
        return self._objects.local(key)

    def write(self, key: str, content: bytes | str) -> None:
        """Store an object durably. A reader sees the old one or the new one, whole."""
        self._objects.write(_checked(key), _encoded(content), self._fence())

    def upload(self, key: str, file: Path) -> None:
        """Like `write`, for a file that may not fit in memory."""
        self._objects.write(_checked(key), file, self._fence())

    def create(self, key: str, content: bytes | str) -> bool:
        """Like `write`, unless the key is taken. Of any number of rivals, one gets True."""
        return self._objects.create(_checked(key), _encoded(content), self._fence())

    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""
        self._objects.delete(key, self._fence())

    def prove(self) -> None:
        """Do once all that a job will ask of this store, and leave nothing behind."""
        key = f".probe-{secrets.token_hex(8)}"
        self.create(key, key)
        try:
            self.create(key, "a rival's")
            if self.read(key) != key.encode() or key not in self.top_keys():
                raise SetupError(
                    f"{self} does not keep an object as it was first created, so two writers could "
                    "not agree. Use a service that honours If-None-Match and If-Match."
                )
        finally:
            self.delete(key)

    def require_room(self, needed: int, purpose: str) -> None:
        """Refuse a job that would fill the disk, before it starts. A bucket is never full."""
        if isinstance(self._objects, Folder):
            self._objects.require_room(needed, purpose)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """The store as a real folder, for a program that writes files.

        A bucket gets the changes when the block ends, however it ends.
        """
        if self.is_remote:
            with mirrored(self) as folder:
                yield folder
        else:
            Path(self.location).mkdir(parents=True, exist_ok=True)
            yield Path(self.location)

    @contextmanager
    def fetched(self) -> Iterator[Path]:
        """The store as a real folder, for a program that only reads files."""
        if self.is_remote:
            with snapshot(self) as folder:
                yield folder
        else:
            yield Path(self.location)

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Be the one process that holds this store. Death, of any kind, lets go of it.

        A bucket's lock is a lease, which a holder who stalls can lose. Every write and delete
        through this store, or one made from it with `/`, then raises `LostLockError`.
        With `wait`, a bucket's living holder is waited for, where others cause a `BusyError`.
        """
        if isinstance(self._objects, Folder):
            with self._objects.locked():
                yield
            return
        lease = leases.inherit(Store(self._name), _LOCK, LEASE_SECONDS.value(), wait)
        with lease:
            self._lease = lease
            try:
                yield
            finally:
                self._lease = None

    def _fence(self) -> Callable[[], None] | None:
        """What to call just before a change, if a lease guards it."""
        if (lease := self._lease) is None:
            return self._parent._fence() if self._parent else None

        def require_held() -> None:
            if not lease.renew():
                raise LostLockError(
                    f"Another process took {self} over while this one was stalled or cut off, so "
                    "this one writes no more. If the other has ended, run the command again."
                )

        return require_held


def _is_lock(key: str) -> bool:
    return _LOCK in key.split("/")[:-1]


def _checked(key: str) -> str:
    if any(part in ("", ".", "..") for part in key.split("/")):
        raise ValueError(f"{key!r} is not a key")
    return key


def _encoded(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content
