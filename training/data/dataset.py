"""A dataset, opened for reading. Opening maps its shards and reads only their headers."""

import hashlib
from pathlib import PurePath

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.store import Store
from engine._native.data import Positions, Shard, split_shards
from training.data.manifest import KEY, Manifest, Part, ShardEntry, read_manifest

__all__ = ["Dataset", "Positions", "open_shard"]

_CURES = {
    ".npz": "Make one of it with `delegate data import`.",
    **dict.fromkeys(
        (".pgn", ".epd", ".fen"), "Make one of it with `delegate data label DATASET --source`."
    ),
}


class Dataset:
    def __init__(self, location: str) -> None:
        self.store = Store(location)
        self.manifest, self.shards = _open(self.store)
        parts = self.manifest.parts
        self.entries = [entry for part in parts for entry in part.shards]
        self.positions = sum(entry.positions for entry in self.entries)
        self.games = sum(entry.games for entry in self.entries)
        self.bytes = sum(entry.bytes for entry in self.entries)
        self.lines = max(part.origin.lines for part in parts)
        self.finished = not any(entry.open for entry in self.entries)
        self.has_scores = all(part.origin.scores == "absolute" for part in parts)
        self.has_results = any(entry.results for entry in self.entries)
        hashes = "".join(entry.sha256 for entry in self.entries)
        self.fingerprint = hashlib.sha256(hashes.encode()).hexdigest()

    def split(
        self, validation_share: float, max_positions: int | None = None
    ) -> tuple[Positions, Positions]:
        """The training and the validation positions. No game is on both sides.

        `max_positions` limits the training side alone, so runs of any size share their validation.
        """
        limit = None if max_positions is None else min(max_positions, self.positions)
        return split_shards(self.shards, validation_share, limit)


def open_shard(store: Store, part: Part, entry: ShardEntry) -> Shard:
    return Shard(store.local(entry.path), part.origin.lines, entry.positions)


def _open(store: Store) -> tuple[Manifest, list[Shard]]:
    manifest = read_manifest(store)
    if manifest is None:
        cure = _CURES.get(
            PurePath(str(store)).suffix.lower(),
            f"Name a folder with a {KEY}, as `delegate data label` makes.",
        )
        raise InputError(f"{store} is not a dataset. {cure}")
    try:
        shards = [
            open_shard(store, part, entry) for part in manifest.parts for entry in part.shards
        ]
    except FormatError:
        # A job that is still writing may have just replaced its open shard.
        if read_manifest(store) == manifest:
            raise
        return _open(store)
    if not shards:
        raise InputError(f"{store} holds no positions yet. Run the command that made it again.")
    return manifest, shards
