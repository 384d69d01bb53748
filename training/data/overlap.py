"""Games compared by their positions, whatever file, format or id they came with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine._native.data import SHARD_HEADER, record_size
from training.data.dataset import Dataset
from training.data.order import ShardSpan

SHORTEST_IMPORTED_GAME = 8
FEWEST_PIECES_AT_THE_START = 24
"""An imported chain of rows that is shorter, or starts with fewer, is a piece of some game."""
MOST_FRAGMENTS = 0.1
"""Past this share of fragments, the chains that look whole are only the first pieces of games."""
TELLING_PIECES = range(10, 27)
"""With so many on the board, unrelated games seldom have the same squares occupied."""
MOST_NEIGHBOURS = 0.1
"""When more of the fragments lead to a learnt position, all are taken to be of the learnt games."""

_FIELDS = {"game": 0, "occupied": 8, "low": 16, "high": 24}
_WHITE_MOVES, _TURN_AND_CASTLING = 1, 0b11111
_ODD = np.uint64(0x9E3779B97F4A7C15)

Keys = NDArray[np.uint64]


class _Games(NamedTuple):
    """The games of one span."""

    span: ShardSpan
    rows: NDArray[Any]
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]
    is_fragment: NDArray[np.bool_]

    def kept(self, wanted: NDArray[np.bool_]) -> list[ShardSpan]:
        edges = np.flatnonzero(np.diff(np.repeat(wanted, self.lengths), prepend=0, append=0))
        return [
            ShardSpan(self.span.shard, self.span.first + start, end - start)
            for start, end in edges.reshape(-1, 2).tolist()
        ]


def whole_games(dataset: Dataset, spans: Sequence[ShardSpan]) -> list[ShardSpan]:
    """Without the rows whose games are unknown: other rows of those games may lie anywhere."""
    by_part = defaultdict(list)
    for games in _games(dataset, spans):
        by_part[id(dataset.shards[games.span.shard].part)].append(games)
    kept = []
    for part in by_part.values():
        fragments = sum(games.lengths[games.is_fragment].sum() for games in part)
        if fragments <= MOST_FRAGMENTS * sum(games.span.size for games in part):
            kept += [span for games in part for span in games.kept(~games.is_fragment)]
    return kept


def apart_from(
    dataset: Dataset, spans: Sequence[ShardSpan], learnt: Dataset, learnt_spans: Sequence[ShardSpan]
) -> list[ShardSpan]:
    """The games of `spans` that are not among the learnt ones.

    Different games share openings and simple endings. One counts as learnt if most of it was.
    """
    every = list(_games(dataset, spans))
    if not every:
        return []
    own = [_position_keys(games.rows) for games in every]
    following = np.concatenate([_following_keys(games) for games in every])
    positions, neighbours = _Sought(np.concatenate(own)), _Sought(following)
    for _, rows in _rows(learnt, learnt_spans):
        positions.look_in(_position_keys(rows))
        neighbours.look_in(_occupancy_keys(rows["occupied"], rows["flags"] & _WHITE_MOVES))

    related = neighbours.were_found(following).sum() > MOST_NEIGHBOURS * len(following)
    kept = []
    for games, keys in zip(every, own, strict=True):
        found = np.add.reduceat(positions.were_found(keys).astype(np.intp), games.starts)
        kept += games.kept((2 * found <= games.lengths) & ~(games.is_fragment & related))
    return kept


class _Sought:
    def __init__(self, keys: Keys) -> None:
        self._keys = np.unique(keys)
        self._found = np.zeros(len(self._keys), bool)

    def look_in(self, keys: Keys) -> None:
        if len(self._keys):
            places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            self._found[places[self._keys[places] == keys]] = True

    def were_found(self, keys: Keys) -> NDArray[np.bool_]:
        return self._found[np.searchsorted(self._keys, keys)]


def _rows(dataset: Dataset, spans: Sequence[ShardSpan]) -> Iterator[tuple[ShardSpan, NDArray[Any]]]:
    """The heads of the records. See `engine/src/data/record.rs`."""
    read, content = None, b""
    for span in (span for span in spans if span.size):
        stored = dataset.shards[span.shard]
        fields = {name: ("<u8", offset) for name, offset in _FIELDS.items()}
        fields |= {"flags": ("u1", 32), "move": ("<u2", 36)}
        width = record_size(stored.part.origin.lines)
        shard, first, size = stored.piece(span.first, span.size)
        if shard is not read:
            read, content = shard, shard.content()
        head = np.dtype(fields)  # type: ignore[call-overload]
        rows = np.ndarray((size,), head, content, SHARD_HEADER + first * width, (width,))
        yield span, rows.copy()


def _games(dataset: Dataset, spans: Sequence[ShardSpan]) -> Iterator[_Games]:
    for span, rows in _rows(dataset, spans):
        starts = np.flatnonzero(np.append(True, rows["game"][1:] != rows["game"][:-1]))
        lengths = np.diff(starts, append=len(rows))
        is_fragment = lengths == 1
        if dataset.shards[span.shard].part.origin.scores == "relative":
            begun = np.bitwise_count(rows["occupied"][starts]) < FEWEST_PIECES_AT_THE_START
            is_fragment = begun | (lengths < SHORTEST_IMPORTED_GAME)
        yield _Games(span, rows, starts, lengths, is_fragment)


def _position_keys(rows: NDArray[Any]) -> Keys:
    keys: Keys = (rows["flags"] & _TURN_AND_CASTLING).astype(np.uint64)
    for name in ("occupied", "low", "high"):
        keys = (keys * _ODD ^ rows[name]) * _ODD
        keys ^= keys >> np.uint64(32)
    return keys


def _occupancy_keys(occupied: Keys, white_moves: NDArray[Any]) -> Keys:
    return occupied ^ white_moves.astype(np.uint64) * _ODD


def _following_keys(games: _Games) -> Keys:
    """Of the position after the first line's move, for the last row of each fragment."""
    rows = games.rows[(games.starts + games.lengths - 1)[games.is_fragment]]
    rows = rows[np.isin(np.bitwise_count(rows["occupied"]), TELLING_PIECES)]
    origin, target = (
        np.uint64(1) << (rows["move"] >> shift & 63).astype(np.uint64) for shift in (0, 6)
    )
    return _occupancy_keys(rows["occupied"] & ~origin | target, ~rows["flags"] & _WHITE_MOVES)
