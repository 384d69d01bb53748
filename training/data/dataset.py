"""A dataset, opened for reading. Opening maps a folder's shards, and fetches none of a bucket's."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.store import Store
from training.data.manifest import KEY, Manifest, read_manifest
from training.data.order import Span, at_most
from training.data.positions import REQUESTS_AT_ONCE, Positions
from training.data.shards import GAME_IDS, StoredShard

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
        self, validation_share: float, max_positions: int | None = None, windowed: bool = True
    ) -> tuple[Positions, Positions]:
        """The training and the validation positions. No game is on both sides.

        `max_positions` limits the training side alone, so runs of any size share their validation.
        Unless `windowed`, an epoch shuffles all positions together, and so needs them all at once.
        """
        counts = self._held_out(validation_share)
        validation = [Span(index, 0, count) for index, count in enumerate(counts)]
        rest = [
            Span(index, count, entry.positions - count)
            for index, (count, entry) in enumerate(zip(counts, self.entries, strict=True))
        ]
        training = rest if max_positions is None else at_most(rest, max_positions)
        return (
            Positions(self.shards, training, self.lines, windowed),
            Positions(self.shards, validation, self.lines, windowed),
        )

    def _held_out(self, share: float) -> list[int]:
        """How many positions at the start of each shard are for validation.

        A game's side depends on its id alone, except that each side gets a game if there are two.
        """
        if not share:
            return [0] * len(self.shards)
        with ThreadPoolExecutor(2 * REQUESTS_AT_ONCE) as pool:

            def below(bound: int) -> list[int]:
                return list(pool.map(lambda shard: shard.count_below(bound), self.shards))

            counts = below(int(share * GAME_IDS))
            if not any(counts):
                counts = below(min(shard.game(0) for shard in self.shards) + 1)
            if sum(counts) == self.positions:
                counts = below(max(shard.game(shard.entry.positions - 1) for shard in self.shards))
        return counts


def _open(store: Store) -> tuple[Manifest, list[StoredShard]]:
    manifest = read_manifest(store)
    if manifest is None:
        cure = _CURES.get(
            PurePath(str(store)).suffix.lower(),
            f"Name a folder with a {KEY}, as `delegate data label` makes.",
        )
        raise InputError(f"{store} is not a dataset. {cure}")
    shards = [StoredShard(store, part, entry) for part in manifest.parts for entry in part.shards]
    try:
        for shard in shards:
            shard.hold()
    except FormatError:
        # A job that is still writing may have just replaced its open shard.
        if read_manifest(store) == manifest:
            raise
        return _open(store)
    if not shards:
        raise InputError(f"{store} holds no positions yet. Run the command that made it again.")
    return manifest, shards
