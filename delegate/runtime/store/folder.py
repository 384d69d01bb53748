"""A store in a folder. The kernel keeps its lock, so its writes need no fence."""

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
from delegate.runtime.locks import try_lock
from delegate.runtime.output import size

ABANDONED_AFTER_SECONDS = 600
"""A draft untouched for this long was left by a writer that died."""

_DRAFT = re.compile(r"(^|/)\.[^/]*\.[0-9a-f]{8}\.tmp$")


class Folder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._root = Path(os.path.realpath(name))
        self.location = str(self._root)

    def read(self, key: str, part: range | None) -> bytes | None:
        with self._translating("read", key), suppress(FileNotFoundError):
            if part is None:
                return bytes(self._objects().get(key).bytes())
            with self.local(key).open("rb") as file:
                return os.pread(file.fileno(), len(part), part.start)
        return None

    def exists(self, key: str) -> bool:
        with self._translating("read", key), suppress(FileNotFoundError):
            self._objects().head(key)
            return True
        return False

    def keys(self, folder: str) -> list[str]:
        with self._translating("listed", folder), suppress(FileNotFoundError):
            listed = self._objects().list(folder or None).collect()
            return [entry["path"] for entry in listed if not _DRAFT.search(entry["path"])]
        return []

    def top_keys(self) -> list[str]:
        with self._translating("listed", ""), suppress(FileNotFoundError):
            listed = self._objects().list_with_delimiter()["objects"]
            return [entry["path"] for entry in listed if not _DRAFT.search(entry["path"])]
        return []

    def local(self, key: str) -> Path:
        return self._root / key

    def write(self, key: str, content: bytes | Path, _fence: object) -> None:
        self._publish(key, content, overwrite=True)

    def create(self, key: str, content: bytes, _fence: object) -> bool:
        return self._publish(key, content, overwrite=False)

    def delete(self, key: str, _fence: object) -> None:
        with self._translating("deleted", key), suppress(FileNotFoundError):
            self._objects().delete(key)

    def require_room(self, needed: int, purpose: str) -> None:
        with self._translating("read", ""):
            nearest = next(path for path in (self._root, *self._root.parents) if path.exists())
            free = shutil.disk_usage(nearest).free
        if needed > free:
            raise DiskFullError(
                f"{self._name}: about {size(needed)} is needed for {purpose}, and {size(free)} is "
                "free. Free some space, ask for less, or use another disk."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._translating("written", ""):
            made = [path for path in (self._root, *self._root.parents) if not path.exists()]
            self._make_folder(self._root)
            folder = os.open(self._root, os.O_RDONLY)
        try:
            try:
                # An earlier holder may have removed the folder since we opened it.
                held = try_lock(folder) and os.path.samestat(os.fstat(folder), self._root.stat())
            except FileNotFoundError:
                held = False
            if not held:
                raise BusyError(
                    f"{self._name} is being written by another process. Wait for it, or stop it."
                )
            self._sweep_drafts()
            try:
                yield
            except BaseException:
                # A job that was refused leaves no empty folder behind.
                with suppress(OSError):
                    for path in made:
                        path.rmdir()
                raise
        finally:
            os.close(folder)

    def _objects(self) -> LocalStore:
        if not self._root.is_dir():
            raise FileNotFoundError(self._root)
        return LocalStore(self._root)

    def _publish(self, key: str, content: bytes | Path, overwrite: bool) -> bool:
        # obstore's own `put` never syncs, so a power cut could leave an empty object.
        path = self.local(key)
        draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
        with self._translating("written", key):
            self._make_folder(path.parent)
            try:
                with draft.open("wb") as file:
                    if isinstance(content, Path):
                        with content.open("rb") as source:
                            shutil.copyfileobj(source, file)
                    else:
                        file.write(content)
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
            raise InputError(
                f"{folder} is a file, so {self._name} cannot be written. Name a folder."
            )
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
        name = f"{self._name.rstrip('/')}/{key}"
        try:
            with naming_full_disk(Path(name)):
                yield
        except (OSError, BaseError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise StoreError(f"{name} cannot be {verb}: {cause}.") from error
