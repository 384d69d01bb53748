"""A dataset, opened for reading. Opening maps a folder's shards, and fetches none of a bucket's."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

from delegate.runtime import hashing
from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.store import Store
from training.data.manifest import KEY, Manifest, ShardEntry, read_manifest
from training.data.order import ShardSpan, at_most
from training.data.positions import REQUESTS_AT_ONCE, Positions
from training.data.shards import GAME_IDS, StoredShard

_CURES = {
    **dict.fromkeys((".npz", ".jsonl"), "Make one of it with `delegate data import`."),
    **dict.fromkeys(
        (".pgn", ".epd", ".fen"), "Make one of it with `delegate data label DATASET --source`."
    ),
}


class Dataset:
    def __init__(self, location: str) -> None:
        self.store = Store(location)
        self._hold(*_open(self.store))

    def _hold(self, manifest: Manifest, shards: list[StoredShard]) -> None:
        self.manifest, self.shards = manifest, shards
        parts = self.manifest.parts
        self.entries = [entry for part in parts for entry in part.shards]
        self.positions = sum(entry.positions for entry in self.entries)
        self.games = sum(entry.games for entry in self.entries)
        self.bytes = sum(entry.bytes for entry in self.entries)
        self.lines = max(part.origin.lines for part in parts)
        self.finished = not any(entry.open for entry in self.entries)
        self.has_scores = all(part.origin.scores == "absolute" for part in parts)
        self.has_results = any(entry.results for entry in self.entries)
        self.fingerprint = fingerprint_of(self.entries)

    def first_shards(self, count: int, last: tuple[ShardEntry, bytes] | None = None) -> "Dataset":
        """One job's dataset as it was: so many shards, and then a `last` one, with its content."""
        (part,), shards = self.manifest.parts, self.shards[:count]
        if last:
            shards.append(StoredShard(self.store, part, last[0]))
            shards[-1].hold_copy(last[1])
        part = part.model_copy(update={"shards": tuple(shard.entry for shard in shards)})
        earlier = copy.copy(self)
        earlier._hold(Manifest(parts=(part,)), shards)
        return earlier

    def split(
        self, validation_share: float, max_positions: int | None = None
    ) -> tuple[Positions, Positions]:
        """The training and the validation positions. No game's id is on both sides.

        `max_positions` limits the training side alone, so runs of any size share their validation.
        """
        rest, validation = self.sides(self.bound_for(validation_share))
        return self.select(rest, max_positions), self.select(validation)

    def select(self, spans: Sequence[ShardSpan], max_positions: int | None = None) -> Positions:
        chosen = spans if max_positions is None else at_most(spans, max_positions)
        return Positions(self.shards, chosen, self.lines)

    def sides(self, bound: int) -> tuple[list[ShardSpan], list[ShardSpan]]:
        """The games whose ids are `bound` or more, and those below it, which start each shard."""
        counts = self._counts_below(bound)
        rest = [
            ShardSpan(index, count, entry.positions - count)
            for index, (count, entry) in enumerate(zip(counts, self.entries, strict=True))
        ]
        return rest, [ShardSpan(index, 0, count) for index, count in enumerate(counts)]

    def bound_for(self, share: float) -> int:
        """The id below which games are for validation.

        A game's side depends on its id alone, except that each side gets a game if there are two.
        """
        if not (bound := int(share * GAME_IDS)):
            return 0
        if not any(self._counts_below(bound)):
            bound = min(shard.game(0) for shard in self.shards) + 1
        if sum(self._counts_below(bound)) == self.positions:
            bound = max(shard.game(shard.entry.positions - 1) for shard in self.shards)
        return bound

    def _counts_below(self, bound: int) -> list[int]:
        if not bound:
            return [0] * len(self.shards)
        with ThreadPoolExecutor(2 * REQUESTS_AT_ONCE) as pool:
            return list(pool.map(lambda shard: shard.count_below(bound), self.shards))


def fingerprint_of(entries: Sequence[ShardEntry]) -> str:
    return hashing.of_text("".join(entry.sha256 for entry in entries))


def _open(store: Store) -> tuple[Manifest, list[StoredShard]]:
    manifest = read_manifest(store)
    if manifest is None:
        cures = (_CURES.get(suffix) for suffix in PurePath(str(store).lower()).suffixes)
        usual = f"Name a folder with a {KEY}, as `delegate data label` makes."
        cure = next(filter(None, cures), usual)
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
