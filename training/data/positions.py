"""One side of a dataset's split, as batches. Any batch of any epoch can be made directly."""

import threading
from bisect import bisect_right
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

from numpy.typing import NDArray

from engine._native.data import Windows
from training.data.order import ShardSpan, Window, windows
from training.data.shards import Piece, StoredShard

REQUESTS_AT_ONCE = 8


class Positions:
    """Holds the window that was last read from, and meanwhile fetches the next."""

    def __init__(
        self, shards: Sequence[StoredShard], spans: Sequence[ShardSpan], lines: int
    ) -> None:
        self._shards, self._spans, self._lines = shards, spans, lines
        self._size = sum(span.size for span in spans)
        self._fetcher = ThreadPoolExecutor(REQUESTS_AT_ONCE, "fetcher")
        self._pieces: dict[ShardSpan, Future[Piece]] = {}
        self._turning = threading.Lock()
        self._planned: tuple[int, int] | None = None
        self._order: list[Window] = []
        self._opened: tuple[range, Windows] | None = None

    def __len__(self) -> int:
        return self._size

    def batch(
        self,
        layout: Literal["sparse", "twin", "planes"],
        *,
        seed: int,
        epoch: int,
        start: int,
        size: int,
        children: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """Places `start` to `start + size` of an epoch's order. See `Windows.batch`."""
        opened = self.windows_for(seed=seed, epoch=epoch, start=start, size=size)
        return opened.batch(layout, epoch=epoch, start=start, size=size, children=children)

    def windows_for(self, *, seed: int, epoch: int, start: int, size: int) -> Windows:
        """Those that hold these places. Ask in the epoch's order: any thread may then decode."""
        with self._turning:
            if self._planned != (seed, epoch):
                self._order = windows(self._spans, seed, epoch)
                self._planned, self._opened = (seed, epoch), None
            needed = range(max(self._reached(start) - 1, 0), self._reached(start + size - 1))
            if self._opened is None or self._opened[0] != needed:
                self._opened = None
                self._opened = (needed, self._open(needed))
            return self._opened[1]

    def rest(self) -> None:
        """Cancel the downloads that have not begun, so that the process can end."""
        for piece in list(self._pieces.values()):
            piece.cancel()

    def _reached(self, place: int) -> int:
        """How many windows start at or before `place`."""
        return bisect_right(self._order, place, key=lambda window: window.start)

    def _open(self, needed: range) -> Windows:
        at_hand = self._order[needed.start : needed.stop]
        # Fetch one window ahead, but not while a batch spans two: at most two are held.
        wanted = self._order[needed.start : max(needed.stop, needed.start + 2)]
        earlier, self._pieces = self._pieces, {}
        for block in (block for window in wanted for block in window.blocks):
            piece = earlier.pop(block, None)
            if piece is None or piece.cancelled() or (piece.done() and piece.exception()):
                shard = self._shards[block.shard]
                piece = self._fetcher.submit(shard.piece, block.first, block.size)
            self._pieces[block] = piece
        while earlier:
            earlier.popitem()[1].cancel()
        return Windows(
            [
                (start, seed, [self._pieces[block].result() for block in blocks])
                for start, seed, blocks in at_hand
            ],
            self._lines,
        )
