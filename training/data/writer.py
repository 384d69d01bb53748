"""Games in, shards out, so that a job can be killed at any moment and continued.

Games are added in their job's order, and a shard is closed by its size alone, so the finished
dataset does not depend on timing. Meanwhile the last, open shard is stored again and again as it
grows. A shard counts once the manifest lists it, together with the place to continue from.
"""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from delegate.runtime.errors import InputError, StoreError
from delegate.runtime.store import Store
from engine._native.data import pack_shard, record_size
from training.data.dataset import open_shard
from training.data.manifest import (
    KEY,
    Manifest,
    Origin,
    Part,
    ShardEntry,
    read_manifest,
    write_manifest,
)

SHARD_POSITIONS = 2**17
SECONDS_BETWEEN_SAVES = 5

_SHARD_KEY = re.compile(r"shards/\d{5,}-[0-9a-f]{12}\.shard")


class _Added(NamedTuple):
    records: bytes
    cursor: int
    filled: int
    """The positions in the open shard, up to and with these."""


@dataclass
class _State:
    """Changed only by one append or replaced whole, so Ctrl-C can never leave it half updated."""

    closed: Part
    added: list[_Added] = field(default_factory=list)

    @property
    def last(self) -> _Added:
        return self.added[-1] if self.added else _Added(b"", self.closed.cursor, 0)


class Writer:
    def __init__(self, store: Store, part: Part) -> None:
        self.store = store
        self._stored = part
        self._record_size = record_size(part.origin.lines)
        self._began = time.monotonic() - part.seconds
        self._saved = time.monotonic()
        closed = tuple(entry for entry in part.shards if not entry.open)
        self._state = _State(part.model_copy(update={"shards": closed}))
        for entry in part.shards:
            shard = open_shard(store, part, entry)
            if entry.open:
                self._state.added.append(_Added(shard.records(), part.cursor, entry.positions))
        self._delete_unlisted()

    @property
    def stored(self) -> Part:
        return self._stored

    @property
    def cursor(self) -> int:
        return self._state.last.cursor

    @property
    def positions(self) -> int:
        return self._state.closed.positions + self._state.last.filled

    @property
    def seconds(self) -> float:
        """Spent on this dataset, by all attempts."""
        return time.monotonic() - self._began

    def require_room(self, positions: int) -> None:
        """Refuse at once to grow to `positions` if the disk is too small."""
        if (more := positions - self.positions) > 0:
            # While the open shard is being replaced, it is there twice.
            needed = (more + min(positions, SHARD_POSITIONS)) * self._record_size
            self.store.require_room(needed, f"{more:,} positions")

    def add(self, records: bytes, cursor: int) -> None:
        """Take a whole game, after which the job would continue from `cursor`."""
        if self._state.last.filled >= SHARD_POSITIONS:
            self.save(close=True)
        filled = self._state.last.filled + len(records) // self._record_size
        self._state.added.append(_Added(records, cursor, filled))
        if time.monotonic() - self._saved > SECONDS_BETWEEN_SAVES:
            self.save(close=False)

    def save(self, close: bool) -> None:
        state = self._state
        if not state.added:
            return
        shards = state.closed.shards
        if state.last.filled:
            shards += (self._write_shard(state, close),)
        update = {"shards": shards, "cursor": state.last.cursor, "seconds": round(self.seconds, 3)}
        part = state.closed.model_copy(update=update)
        if not shards:
            return
        write_manifest(self.store, Manifest(parts=(part,)))
        self._stored, self._saved = part, time.monotonic()
        if close:
            self._state = _State(part)
        self._delete_unlisted()

    def _write_shard(self, state: _State, close: bool) -> ShardEntry:
        if not self._stored.shards:
            # Then shards without a manifest are never ours to clear away.
            write_manifest(self.store, Manifest(parts=(self._stored,)))
        records = b"".join(added.records for added in state.added)
        content, games, results = pack_shard(records, state.closed.origin.lines)
        sha256 = hashlib.sha256(content).hexdigest()
        key = f"shards/{len(state.closed.shards):05}-{sha256[:12]}.shard"
        self.store.write(key, content)
        return ShardEntry(
            path=key,
            positions=state.last.filled,
            games=games,
            results=results,
            bytes=len(content),
            sha256=sha256,
            open=not close,
        )

    def _delete_unlisted(self) -> None:
        for key in set(_shard_keys(self.store)) - {entry.path for entry in self._stored.shards}:
            self.store.delete(key)


@contextmanager
def writing(location: str, origin: Origin) -> Iterator[Writer]:
    """Start a dataset, or continue the one that the same `origin` began."""
    store = Store(location)
    with store.locked():
        writer = Writer(store, _part_to_continue(store, origin))
        try:
            yield writer
        except BaseException:
            with suppress(StoreError):
                writer.save(close=False)
            raise
        writer.save(close=True)


def _shard_keys(store: Store) -> list[str]:
    return [key for key in store.keys("shards") if _SHARD_KEY.fullmatch(key)]


def _part_to_continue(store: Store, origin: Origin) -> Part:
    manifest = read_manifest(store)
    if manifest is None and _shard_keys(store):
        raise InputError(f"{store} has shards but no {KEY}. Restore it, or name another folder.")
    if manifest is None or not manifest.parts[0].shards:
        return Part(origin=origin)
    if manifest.merged:
        raise InputError(f"{store} is a merged dataset, which cannot grow. Name another folder.")
    part = manifest.parts[0]
    if part.origin != origin:
        raise InputError(
            f"{store} was made differently ({_differences(part.origin, origin)}). "
            "Use the same settings to continue it, or name another folder."
        )
    return part


def _differences(old: Origin, new: Origin) -> str:
    if old.kind != new.kind:
        return f"by {old.kind}, not by {new.kind}"
    was, now = ({"lines": origin.lines, **origin.recipe} for origin in (old, new))
    changed = [key for key in was | now if was.get(key) != now.get(key)]
    return "; ".join(f"{key} was {was.get(key)}, and is now {now.get(key)}" for key in changed)
