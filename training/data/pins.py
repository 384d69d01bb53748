"""A dataset as it was at one moment, however it has grown since.

Closed shards never change, and new ones follow them. Only the open one is replaced, so whoever
holds a pin keeps a copy of that.
"""

from itertools import accumulate

from pydantic import BaseModel

from delegate.runtime import hashing
from training.data.dataset import Dataset, fingerprint_of
from training.data.manifest import ShardEntry


class Pin(BaseModel):
    location: str = ""
    positions: int
    fingerprint: str
    origin: str | None = None
    """A hash of how its games are made, which stays as it grows. Runs of version 1 lack it."""
    open: ShardEntry | None = None

    def __str__(self) -> str:
        return f"{self.location} ({self.positions:,} positions, {self.fingerprint[:8]})"

    def is_within(self, dataset: Dataset) -> bool:
        """Whether `dataset` has all the pinned games."""
        if self.origin is None:
            return self.closed_shards(dataset) is not None
        return self.origin == _origin(dataset) and self.positions <= dataset.positions

    def closed_shards(self, dataset: Dataset) -> int | None:
        """How many of its first shards are the pinned ones. None if it is another dataset."""
        last = [self.open] if self.open else []
        closed = self.positions - sum(entry.positions for entry in last)
        totals = list(accumulate((entry.positions for entry in dataset.entries), initial=0))
        if closed not in totals:
            return None
        count = totals.index(closed)
        same = fingerprint_of([*dataset.entries[:count], *last]) == self.fingerprint
        return count if same else None

    def restore(self, dataset: Dataset, copy: bytes | None) -> Dataset | None:
        """`dataset` as it was, given the `copy` of its open shard. None if it is another one."""
        if dataset.fingerprint == self.fingerprint:
            return dataset
        count = self.closed_shards(dataset)
        if count is None or dataset.manifest.merged or not self.is_within(dataset):
            return None
        if self.open is None:
            return dataset.first_shards(count)
        if copy is None or hashing.of_bytes(copy) != self.open.sha256:
            return None
        return dataset.first_shards(count, (self.open, copy))


def pin(dataset: Dataset) -> Pin:
    return Pin(
        location=dataset.store.location,
        positions=dataset.positions,
        fingerprint=dataset.fingerprint,
        origin=_origin(dataset),
        open=None if dataset.finished else dataset.entries[-1],
    )


def open_shard(dataset: Dataset) -> bytes | None:
    return None if dataset.finished else dataset.shards[-1].whole().content()


def _origin(dataset: Dataset) -> str:
    origins = "".join(part.origin.model_dump_json() for part in dataset.manifest.parts)
    return hashing.of_text(origins)[:16]
