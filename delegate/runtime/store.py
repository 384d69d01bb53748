"""Where datasets and runs are kept: whole objects under keys such as `checkpoints/step-5`.

The interface is an object store's. Nothing is appended to or changed in place, and the only
way for two writers to agree is that one of them creates a key first.
"""

import fcntl
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore

from delegate.runtime.errors import BusyError, DiskFullError, InputError, StoreError
from delegate.runtime.files import naming_full_disk, sync_folder
from delegate.runtime.output import size

ABANDONED_AFTER_SECONDS = 600
"""A draft untouched for this long was left by a writer that died."""

_DRAFT = re.compile(r"(^|/)\.[^/]*\.[0-9a-f]{8}\.tmp$")
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


class Store:
    """A folder of objects. Nothing is made on disk until the first write."""

    def __init__(self, location: str | Path) -> None:
        self._name = str(location)
        if url := _URL.match(self._name):
            raise InputError(f"{location}: {url[0]} is not supported yet. Name a local folder.")
        if not self._name:
            raise InputError("The name of a dataset or run is empty. Name a folder.")
        self._root = Path(os.path.realpath(location))
        self.location = str(self._root)

    def __str__(self) -> str:
        return self._name

    def __truediv__(self, folder: str) -> "Store":
        return Store(self.name_of(folder))

    def name_of(self, key: str) -> str:
        """An object's place as the user would write it."""
        return f"{self._name.rstrip('/')}/{key}"

    def read(self, key: str) -> bytes | None:
        """An object's content, or None if there is none."""
        with self._translating("read", key), suppress(FileNotFoundError):
            return bytes(self._objects().get(key).bytes())
        return None

    def exists(self, key: str) -> bool:
        with self._translating("read", key), suppress(FileNotFoundError):
            self._objects().head(key)
            return True
        return False

    def keys(self, folder: str = "") -> list[str]:
        """The full key of every object at any depth under `folder`, sorted."""
        with self._translating("listed", folder), suppress(FileNotFoundError):
            listed = self._objects().list(folder or None).collect()
            return sorted(entry["path"] for entry in listed if not _DRAFT.search(entry["path"]))
        return []

    def top_keys(self) -> list[str]:
        """The keys that lie in no folder, sorted. No folder is entered to find them."""
        with self._translating("listed", ""), suppress(FileNotFoundError):
            listed = self._objects().list_with_delimiter()["objects"]
            return sorted(entry["path"] for entry in listed if not _DRAFT.search(entry["path"]))
        return []

    def local(self, key: str) -> Path:
        """A file that holds the object, to read or to map into memory."""
        return self._root / key

    def write(self, key: str, content: bytes | str) -> None:
        """Store an object durably. A reader sees the old one or the new one, whole."""
        self._publish(key, content, overwrite=True)

    def create(self, key: str, content: bytes | str) -> bool:
        """Like `write`, unless the key is taken. Of any number of rivals, one gets True."""
        return self._publish(key, content, overwrite=False)

    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""
        with self._translating("deleted", key), suppress(FileNotFoundError):
            self._objects().delete(key)

    def require_room(self, needed: int, purpose: str) -> None:
        """Refuse a job that would fill the disk, before it starts."""
        with self._translating("read", ""):
            nearest = next(path for path in (self._root, *self._root.parents) if path.exists())
            free = shutil.disk_usage(nearest).free
        if needed > free:
            raise DiskFullError(
                f"{self}: about {size(needed)} is needed for {purpose}, and {size(free)} is free. "
                "Free some space, ask for less, or use another disk."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the one process that holds this store. Death, of any kind, lets go of it."""
        with self._translating("written", ""):
            self._make_folder(self._root)
            folder = os.open(self._root, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(
                    f"{self} is being written by another process. Wait for it, or stop it."
                ) from None
            self._sweep_drafts()
            yield
        finally:
            os.close(folder)

    def _objects(self) -> LocalStore:
        if not self._root.is_dir():
            raise FileNotFoundError(self._root)
        return LocalStore(self._root)

    def _publish(self, key: str, content: bytes | str, overwrite: bool) -> bool:
        # obstore's own `put` never syncs, so a power cut could leave an empty object.
        if any(part in ("", ".", "..") for part in key.split("/")):
            raise ValueError(f"{key!r} is not a key")
        path = self.local(key)
        draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
        with self._translating("written", key):
            self._make_folder(path.parent)
            try:
                with draft.open("wb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
                self._objects().rename(str(draft.relative_to(self._root)), key, overwrite=overwrite)
            except AlreadyExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            sync_folder(path.parent)
        return True

    def _make_folder(self, folder: Path) -> None:
        if folder.is_dir():
            return
        if folder.is_file():
            raise InputError(f"{folder} is a file, so {self} cannot be written. Name a folder.")
        self._make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)

    def _sweep_drafts(self) -> None:
        for path in self._root.rglob(".*.tmp"):
            with suppress(OSError):
                idle = time.time() - path.stat().st_mtime
                if _DRAFT.search(path.name) and idle > ABANDONED_AFTER_SECONDS:
                    path.unlink()

    @contextmanager
    def _translating(self, verb: str, key: str) -> Iterator[None]:
        name = self.name_of(key)
        try:
            with naming_full_disk(Path(name)):
                yield
        except (OSError, BaseError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise StoreError(f"{name} cannot be {verb}: {cause}.") from error
