"""A bucket's objects as real files, for programs that know nothing of buckets."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delegate.runtime import hashing
from delegate.runtime.errors import StoreError
from delegate.runtime.files import cache_folder, naming_full_disk, remove_tree, write_atomically
from delegate.runtime.store.bucket import LOCK
from delegate.runtime.store.objects import Objects

_Stamps = dict[str, tuple[int, int]]
_UNKNOWN = (-1, -1)
_MARKS = f"{LOCK}/mirrors"
"""Beside the lease, where no listing of the store's keys shows them."""


@contextmanager
def snapshot(store: Objects) -> Iterator[Path]:
    """A folder with a copy of every object, which is removed at the end."""
    _mirrors().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_mirrors()) as name:
        folder = Path(name, "out")
        folder.mkdir()
        keys = store.keys()
        # A console marks a folder with an empty object of its name.
        folders = {str(parent) for key in keys for parent in Path(key).parents}
        for key in set(keys) - folders:
            with naming_full_disk(folder / key):
                (folder / key).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(store.local(key), folder / key)
        yield folder


@contextmanager
def mirrored(store: Objects) -> Iterator[Path]:
    """A folder whose changes are stored at the end. After a kill, the next call continues it.

    Each such folder has a mark in the bucket. The mark goes when another machine stores its changes
    or the prefix is deleted, and a folder without its mark is downloaded again.
    """
    folder, marks = mirror_of(store), store / _MARKS
    own = folder.with_suffix(".mark")
    if folder.exists() and own.exists() and marks.exists(own.read_text()):
        stored = dict.fromkeys(store.keys(), _UNKNOWN)
    else:
        remove_tree(folder)
        with snapshot(store) as copy:
            copy.rename(folder)
        stored = _stamps(folder)
        write_atomically(own, secrets.token_hex(8))
        marks.write(own.read_text(), "")
    try:
        yield folder
    except BaseException:
        with suppress(StoreError):
            _send(folder, store, stored)
        raise
    _send(folder, store, stored)


def mirror_of(store: Objects) -> Path:
    """The folder that holds the store's objects while it is mirrored on this machine."""
    return _mirrors() / hashing.of_text(store.location)[:24]


def _mirrors() -> Path:
    return cache_folder() / "mirrors"


def _send(folder: Path, store: Objects, stored: _Stamps) -> None:
    now, marks, own = _stamps(folder), store / _MARKS, folder.with_suffix(".mark")
    if now != stored:
        for mark in set(marks.keys()) - {own.read_text()}:
            marks.delete(mark)
    for key, stamp in now.items():
        if stored.get(key) != stamp:
            store.upload(key, folder / key)
    for key in stored.keys() - now.keys():
        store.delete(key)
    marks.delete(own.read_text())
    remove_tree(folder)
    own.unlink()


def _stamps(folder: Path) -> _Stamps:
    files = {
        str(path.relative_to(folder)): path.stat() for path in folder.rglob("*") if path.is_file()
    }
    return {key: (status.st_size, status.st_ctime_ns) for key, status in files.items()}
