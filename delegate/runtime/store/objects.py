"""Reading and writing whole objects by key, alike in a folder and in a bucket."""

import os
import re
import secrets
from pathlib import Path
from typing import Self

from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.store.bucket import LOCK, Bucket, Fence
from delegate.runtime.store.folder import Folder

_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_meant_for_s3(path: str | Path) -> bool:
    """A mistyped `s3:/bucket` would otherwise become a local folder called `s3:`."""
    return str(path).lower().startswith("s3:")


def absolute(location: str) -> str:
    """The one spelling of a folder, file or URL, whatever the current folder is."""
    return Bucket(location).location if is_url(location) else os.path.realpath(location)


class Objects:
    """The objects in a folder, or under a bucket's prefix. Nothing is made until a write."""

    def __init__(self, location: str | Path) -> None:
        self._name = str(location)
        if not self._name:
            raise InputError("The name of a dataset or run is empty. Name a folder.")
        self.is_remote = is_url(self._name)
        if not self.is_remote and is_meant_for_s3(self._name):
            raise InputError(f"{self._name} is no URL. Write s3://BUCKET/PREFIX, with two slashes.")
        self._backend = Bucket(self._name) if self.is_remote else Folder(self._name)
        self.location = self._backend.location
        self._parent: Objects | None = None
        self._guard: Fence = None
        """Called just before each change. It raises if a lock on the store has been lost."""

    def __str__(self) -> str:
        return self._name

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        """Pickle only the location: another process uses its own credentials and locks."""
        return type(self), (self.location,)

    def __truediv__(self, folder: str) -> Self:
        inner = type(self)(self.name_of(folder))
        inner._parent = self
        return inner

    def name_of(self, key: str) -> str:
        """An object's path or URL, as the user would write it."""
        return f"{self._name.rstrip('/')}/{key}"

    def read(self, key: str, part: range | None = None) -> bytes | None:
        """An object's content, or only the bytes in `part`. None if there is no such object."""
        return self._backend.read(key, part)

    def exists(self, key: str) -> bool:
        return self._backend.exists(key)

    def keys(self, folder: str = "") -> list[str]:
        """The full key of every object at any depth under `folder`, sorted."""
        return sorted(key for key in self._backend.keys(folder) if not _is_lock(key))

    def top_keys(self) -> list[str]:
        """The keys that lie in no folder, sorted. No folder is entered to find them."""
        return sorted(self._backend.top_keys())

    def versions(self) -> dict[str, str]:
        """By key, a tag that changes with an object's content. Under "" if this names an object."""
        assert isinstance(self._backend, Bucket), "local files are hashed instead"
        return {key: tag for key, tag in self._backend.versions().items() if not _is_lock(key)}

    def local(self, key: str) -> Path:
        """A file that holds the object, to read or to map into memory.

        For a bucket it is a cached copy, which stays until this thread asks for another.
        """
        return self._backend.local(key)

    def write(self, key: str, content: bytes | str) -> None:
        """Store an object durably. A reader sees the old one or the new one, whole."""
        self._backend.write(_checked(key), _encoded(content), self._fence())

    def upload(self, key: str, file: Path) -> None:
        """Like `write`, for a file that may not fit in memory."""
        self._backend.write(_checked(key), file, self._fence())

    def create(self, key: str, content: bytes | str) -> bool:
        """Like `write`, unless the key is taken. Of racing writers, exactly one gets True."""
        return self._backend.create(_checked(key), _encoded(content), self._fence())

    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""
        self._backend.delete(key, self._fence())

    def prove(self) -> None:
        """Check that this store can be written, read and listed. Nothing is left behind."""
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
        if isinstance(self._backend, Folder):
            self._backend.require_room(needed, purpose)

    def _fence(self) -> Fence:
        """The guard of this store, or else of the one that it was made from with `/`."""
        if self._guard is None and self._parent:
            return self._parent._fence()
        return self._guard


def _is_lock(key: str) -> bool:
    return LOCK in key.split("/")[:-1]


def _checked(key: str) -> str:
    if any(part in ("", ".", "..") for part in key.split("/")):
        raise ValueError(f"{key!r} is not a key")
    return key


def _encoded(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content
