"""An epoch's order, such that only a part of the dataset is needed at any time.

Shards are cut into blocks, the blocks are shuffled, and each stretch of that sequence is a window,
whose positions are shuffled together. A shard's games lie in random order, so a window is a fair
sample of the whole dataset. The weights of every run depend on these figures: they must not change.
"""

import hashlib
import itertools
import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

BLOCK = 2**14
"""About a megabyte, which is enough for one request to a bucket."""
WINDOW = 2**22
FIRST_WINDOW = 2**18
"""A run's windows start small and double, so that its first step waits for little."""


class ShardSpan(NamedTuple):
    """Neighbouring positions of one shard, which is known by its place in the manifest."""

    shard: int
    first: int
    size: int


class Window(NamedTuple):
    start: int
    """Its first place in the epoch."""
    seed: int
    blocks: list[ShardSpan]


def windows(spans: Sequence[ShardSpan], seed: int, epoch: int) -> list[Window]:
    blocks = [
        ShardSpan(span.shard, span.first + done, min(BLOCK, span.size - done))
        for span in spans
        for done in range(0, span.size, BLOCK)
    ]
    blocks.sort(key=lambda block: _hash(seed, epoch, block.shard, block.first))
    ends = _ends(sum(span.size for span in spans), epoch)
    starts = itertools.accumulate((block.size for block in blocks), initial=0)
    placed = zip(starts, blocks, strict=False)
    found = []
    for number, group in itertools.groupby(placed, lambda pair: bisect_right(ends, pair[0])):
        places, members = zip(*group, strict=True)
        found.append(Window(places[0], _hash(seed, number) if number else seed, sorted(members)))
    return found


def at_most(spans: Sequence[ShardSpan], limit: int) -> list[ShardSpan]:
    """At most `limit` positions: the same share of each span, and so a random choice of games."""
    total = sum(span.size for span in spans)
    if total <= limit:
        return list(spans)
    ends = itertools.accumulate(span.size for span in spans)
    return [
        span._replace(size=end * limit // total - (end - span.size) * limit // total)
        for span, end in zip(spans, ends, strict=True)
    ]


def _ends(positions: int, epoch: int) -> list[int]:
    """Where each window but the last would end, were blocks not kept whole."""
    ends, done, size = [], 0, WINDOW if epoch else FIRST_WINDOW
    while size < WINDOW and positions - done > 2 * size:
        done += size
        ends.append(done)
        size *= 2
    count = math.ceil((positions - done) / WINDOW)
    return ends + [done + (positions - done) * number // count for number in range(1, count)]


def _hash(*numbers: int) -> int:
    return int.from_bytes(hashlib.sha256(repr(numbers).encode()).digest()[:8])
