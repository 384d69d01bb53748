"""Reading a shard where it lies: mapped from a folder, or piece by piece from a bucket."""

from bisect import bisect_left
from typing import NamedTuple

from delegate.runtime import hashing
from delegate.runtime.errors import FormatError
from delegate.runtime.store import Store, copies, is_url
from engine._native.data import SHARD_HEADER, Shard, record_size
from training.data.manifest import Part, ShardEntry

GAME_IDS = 2**64
PAGE = 1024
"""The positions that a search reads at a time."""


class Piece(NamedTuple):
    """Positions that are at hand."""

    shard: Shard
    first: int
    size: int


class StoredShard:
    def __init__(self, store: Store, part: Part, entry: ShardEntry) -> None:
        self.part, self.entry, self._lines = part, entry, part.origin.lines
        self._store, self._key = store, entry.path
        if is_url(entry.path):
            folder, _, self._key = entry.path.rpartition("/")
            self._store = Store(folder)
        self.name = self._store.name_of(self._key)
        self._mapped: Shard | None = None
        self._counts: dict[int, int] = {}

    def hold(self) -> None:
        """Map the shard now if that costs nothing, or if its writer may soon replace it."""
        if self.entry.open or not self._store.is_remote:
            self._mapped = self.whole()

    def hold_copy(self, content: bytes) -> None:
        """Read from this copy of the file, which its writer has since replaced."""
        self._mapped = Shard.excerpt(self.name, self._lines, content[SHARD_HEADER:])

    def whole(self) -> Shard:
        if self._mapped:
            return self._mapped
        name = self.name if self._store.is_remote else None
        return Shard(self._store.local(self._key), self._lines, self.entry.positions, name)

    def require_checksum(self, whole: Shard) -> None:
        if hashing.of_bytes(whole.content()) != self.entry.sha256:
            raise FormatError(
                f"{self.name} does not have the checksum that its manifest lists. Restore it from "
                "a copy."
            )

    def piece(self, first: int, size: int) -> Piece:
        if self._mapped:
            return Piece(self._mapped, first, size)
        width = record_size(self._lines)
        part = range(SHARD_HEADER + first * width, SHARD_HEADER + (first + size) * width)

        def fetch() -> bytes:
            records = self._store.read(self._key, part) or b""
            if len(records) == len(part) and Shard.excerpt(self.name, self._lines, records):
                return records
            # The whole shard says best what is wrong with it, unless the fault was the network's.
            self.require_checksum(whole := self.whole())
            return whole.content()[part.start : part.stop]

        records = copies.content(f"{self.entry.sha256} {part}", fetch)
        if (excerpt := Shard.excerpt(self.name, self._lines, records)) is None:
            raise FormatError(f"{self.name} was damaged as it was made. Make the dataset again.")
        return Piece(excerpt, 0, size)

    def game(self, index: int) -> int:
        piece = self.piece(index, 1)
        return piece.shard.game(piece.first)

    def count_below(self, bound: int) -> int:
        """How many positions belong to games whose ids are below `bound`.

        Ids are hashes, in order. So the answer is near its expectation, and few pages are read.
        """
        if bound not in self._counts:
            self._counts[bound] = self._search(bound)
        return self._counts[bound]

    def _search(self, bound: int) -> int:
        low, high = 0, self.entry.positions
        guess, stride = high * bound // GAME_IDS, PAGE // 2
        while low < high:
            middle = guess if low <= guess <= high else (low + high) // 2
            first = max(low, min(middle - PAGE // 2, high - PAGE))
            shard, start, size = self.piece(first, min(PAGE, high - first))
            below = bisect_left(range(start, start + size), bound, key=shard.game)
            if below == 0:
                high, guess = first, first - stride
            elif below == size:
                low, guess = first + size, first + size + stride
            else:
                return first + below
            stride *= 2
        return low
