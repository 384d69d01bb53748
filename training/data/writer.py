"""Games in, shards out, so that a job can be killed at any moment and continued.

Games are added in their job's order, and a shard is closed by its size alone, so the finished
dataset does not depend on timing. Meanwhile the last, open shard is stored again and again as it
grows. A shard counts once the manifest lists it, together with the place to continue from.
"""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from delegate.runtime import hashing
from delegate.runtime.changes import change_lines
from delegate.runtime.errors import InputError, StoreError
from delegate.runtime.output import note
from delegate.runtime.store import Store
from engine._native.data import pack_shard, record_size
from training.data.manifest import (
    KEY,
    Manifest,
    Origin,
    Part,
    ShardEntry,
    read_manifest,
    write_manifest,
)
from training.data.shards import StoredShard

SHARD_POSITIONS = 2**17
SHARD_BYTES = 10_000_000
SECONDS_BETWEEN_SAVES = 3
"""For each megabyte of the open shard, begun or full, so that saving stays a small cost."""
MORE_SECONDS_IN_A_BUCKET = 12
"""There a save takes a dozen round trips, however small it is."""

_SHARD_KEY = re.compile(r"shards/\d{5,}-[0-9a-f]{12}\.shard")


class _State(NamedTuple):
    """Only ever replaced whole, so that Ctrl-C cannot leave it half updated."""

    closed: tuple[ShardEntry, ...]
    earlier: int
    """The positions in the closed shards."""
    cursor: int
    filled: int
    """How many of the buffer's records are the open shard's. What follows them is stale."""


class Writer:
    def __init__(self, store: Store, part: Part) -> None:
        self.store = store
        self.stored = part
        self._record_size = record_size(part.origin.lines)
        self._capacity = min(SHARD_POSITIONS, SHARD_BYTES // self._record_size)
        self._saved = time.monotonic()
        self._began = self._saved - part.seconds
        self._buffer = bytearray()
        for entry in part.shards:
            shard = StoredShard(store, part, entry)
            shard.hold()
            if entry.open:
                self._buffer += shard.whole().records()
        closed = tuple(entry for entry in part.shards if not entry.open)
        filled = len(self._buffer) // self._record_size
        self._state = _State(closed, part.positions - filled, part.cursor, filled)
        # In a bucket, the last writer's manifest may still arrive, and list more shards.
        if not store.is_remote:
            self._delete_unlisted()

    @property
    def cursor(self) -> int:
        return self._state.cursor

    @property
    def positions(self) -> int:
        return self._state.earlier + self._state.filled

    @property
    def seconds(self) -> float:
        """Spent on this dataset, by all attempts."""
        return time.monotonic() - self._began

    def require_room(self, positions: int) -> None:
        """Refuse at once to grow to `positions` if the disk is too small."""
        if (more := positions - self.positions) > 0:
            # While the open shard is being replaced, it is there twice.
            needed = (more + min(positions, self._capacity)) * self._record_size
            self.store.require_room(needed, f"{more:,} positions")

    def add(self, records: bytes, cursor: int) -> None:
        """Take a whole game, after which the job would continue from `cursor`."""
        if self._state.filled >= self._capacity:
            self.save(close=True)
        self._buffer[self._state.filled * self._record_size :] = records
        filled = len(self._buffer) // self._record_size
        self._state = self._state._replace(cursor=cursor, filled=filled)
        megabytes = 1 + len(self._buffer) // 1_000_000
        pause = SECONDS_BETWEEN_SAVES * megabytes
        if self.store.is_remote:
            pause += MORE_SECONDS_IN_A_BUCKET
        if time.monotonic() - self._saved > pause:
            self.save(close=False)

    def save(self, close: bool) -> None:
        shards, cursor = self._state.closed, self.cursor
        if self._state.filled:
            shards += (self._write_shard(close),)
        if not shards or (shards, cursor) == (self.stored.shards, self.stored.cursor):
            self._saved = time.monotonic()
            return
        seconds = round(self.seconds, 3)
        progress = {"cursor": cursor, "seconds": seconds, "shards": shards}
        part = self.stored.model_copy(update=progress)
        write_manifest(self.store, Manifest(parts=(part,)))
        self.stored, self._saved = part, time.monotonic()
        if close:
            self._state = _State(shards, part.positions, cursor, 0)
        self._delete_unlisted()

    def _write_shard(self, close: bool) -> ShardEntry:
        if not self.stored.shards:
            # The manifest comes first, so shards without one are known to be someone else's.
            write_manifest(self.store, Manifest(parts=(self.stored,)))
        state = self._state
        records = bytes(self._buffer[: state.filled * self._record_size])
        content, games, results = pack_shard(records, self.stored.origin.lines)
        sha256 = hashing.of_bytes(content)
        key = f"shards/{len(state.closed):05}-{sha256[:12]}.shard"
        self.store.write(key, content)
        return ShardEntry(
            path=key,
            positions=state.filled,
            games=games,
            results=results,
            bytes=len(content),
            sha256=sha256,
            open=not close,
        )

    def _delete_unlisted(self) -> None:
        for key in set(_shard_keys(self.store)) - {entry.path for entry in self.stored.shards}:
            self.store.delete(key)


@contextmanager
def writing(
    location: str,
    origin: Origin,
    made_by: Mapping[str, str] | None = None,
    drawn_from: Sequence[str] = (),
) -> Iterator[Writer]:
    """Start a dataset, or continue the one that the same `origin`, code and files began."""
    store = Store(location)
    new = Part(origin=origin, made_by=dict(made_by or {}), drawn_from=tuple(drawn_from))
    with store.locked():
        writer = Writer(store, _part_to_continue(store, new))
        try:
            yield writer
        except BaseException as error:
            with suppress(StoreError):
                writer.save(close=False)
            if isinstance(error, KeyboardInterrupt):
                note(
                    f"Stopped, with {writer.stored.positions:,} positions saved in {store}. "
                    "Run the command again to go on."
                )
            raise
        writer.save(close=True)


def _shard_keys(store: Store) -> list[str]:
    return [key for key in store.keys("shards") if _SHARD_KEY.fullmatch(key)]


def _part_to_continue(store: Store, new: Part) -> Part:
    manifest = read_manifest(store)
    if manifest is None and _shard_keys(store):
        raise InputError(f"{store} has shards but no {KEY}. Restore it, or name another folder.")
    if manifest is None or not manifest.parts[0].shards:
        return new
    if manifest.merged:
        raise InputError(f"{store} is a merged dataset, which cannot grow. Name another folder.")
    part = manifest.parts[0]
    if part.origin != new.origin:
        raise InputError(
            f"{store} was made differently ({_differences(part.origin, new.origin)}). "
            "Use the same settings to continue it, or name another folder."
        )
    # A dataset of version 1 does not say what made it.
    if changed := [key for key, was in part.made_by.items() if new.made_by.get(key) != was]:
        raise InputError(
            f"{store} was made before a change to the {' and the '.join(changed)}, so it cannot be "
            "continued, and may not be what this command would make now. It can still be trained "
            "on and merged. Name another folder."
        )
    return part.model_copy(update={"made_by": new.made_by, "drawn_from": new.drawn_from})


def _differences(old: Origin, new: Origin) -> str:
    if old.kind != new.kind:
        return f"by {old.kind}, not by {new.kind}"
    was, now = ({"lines": origin.lines, **origin.recipe} for origin in (old, new))
    return "; ".join(change_lines(was, now, _shown))


def _shown(value: object) -> str:
    return "off" if value is None else str(value)
