from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from engine._native.search import Player

MOST_LINES: int
SHARD_HEADER: int

class EngineInfo:
    name: str
    def range_of(self, name: str) -> tuple[int, int] | None:
        """The least and the greatest value of an option, if it has one and that is numeric."""
    def require_options(self, values: dict[str, str]) -> None:
        """Raises `InputError` unless it has each option, and allows its value."""

def probe_engine(command: list[str], timeout: float = 10.0) -> EngineInfo:
    """An engine's reply to `uci`. Raises `SetupError` if it gives none."""

def client_overhead(
    command: list[str], positions: int = 2000, depth: int = 4, lines: int = 8
) -> float:
    """Our own CPU seconds a position, while the engine plays itself."""

def best_scores(
    command: list[str], options: list[tuple[str, str]], fens: list[str], depth: int
) -> list[int]:
    """An engine's score of each position, as a record would hold it."""

def plain_fen(text: str) -> str | None:
    """`text`, if it is a possible position, written just as the standard has it."""

def plain_moves(fen: str, words: list[str]) -> list[str] | None:
    """The moves as UCI has them, if all are legal and in standard algebraic notation."""

def evaluated_records(rows: list[str], lines: int, most: int) -> tuple[int, bytes]:
    """How many of Lichess's `rows` it took to make up to `most` records, and those records.

    Raises `ValueError(place, fault)` for a row that is not of their form.
    """

class Remembered:
    """Games' ids, in a fixed amount of memory."""

    def is_new(self, id: int) -> bool:
        """Also takes note of it."""

class StopFlag:
    def set(self) -> None:
        """Make every `Teacher` that holds this flag raise `KeyboardInterrupt`."""

class Variety(Protocol):
    """How a teacher's own games are made to differ."""

    @property
    def opening_plies(self) -> int: ...
    @property
    def play_temperature(self) -> float: ...
    @property
    def random_moves(self) -> float: ...
    @property
    def comebacks(self) -> float: ...
    @property
    def label_share(self) -> float: ...

class Teacher:
    """An engine that labels whole games, as records. After an `EngineError`, make another."""

    def __init__(
        self,
        command: list[str],
        options: list[tuple[str, str]],
        *,
        depth: int | None,
        nodes: int | None,
        lines: int,
        timeout: float,
        stop: StopFlag,
        pupil: Player | None = None,
        factor: float = 1.0,
    ) -> None: ...
    def play(self, seed: int, numbers: Sequence[int], variety: Variety) -> bytes:
        """Some of its own games, in which its pupil, if it has one, makes the unlabelled moves."""

    def annotate(self, games: list[tuple[int, str, tuple[str, ...], str]]) -> bytes:
        """Of each (id, FEN, moves, result): the position before each move, or the FEN alone."""

class Importer:
    """Finds the games in a stream of rows. A game is its count of rows and its records, if new."""

    def __init__(self, lines: int) -> None: ...
    def remember(self, shard: Shard) -> None: ...
    def feed(
        self,
        first_row: int,
        temperature: float,
        states: NDArray[np.float32],
        moves: NDArray[np.int64],
        zs: NDArray[np.float32],
        indices: NDArray[np.int64],
        log_probabilities: NDArray[np.float32],
    ) -> list[tuple[int, bytes]]:
        """The games that these rows end. Raises `ValueError`, naming the row, on a bad one."""

    def end_game(self) -> tuple[int, bytes] | None: ...

def synthetic_game(seed: int, number: int, lines: int) -> bytes: ...
def record_size(lines: int) -> int: ...
def pack_shard(records: bytes, lines: int) -> tuple[bytes, int, int]:
    """A shard's file, its count of games, and its count of positions that have a result."""

class Shard:
    """A mapped shard. Raises `FormatError` unless its size and header are as stated."""

    def __init__(self, path: Path, lines: int, positions: int, name: str | None = None) -> None: ...
    @staticmethod
    def excerpt(name: str, lines: int, records: bytes) -> Shard | None:
        """Some of a shard's records, as a shard in memory. None if any fails its checksum."""

    def game(self, index: int) -> int: ...
    def content(self) -> bytes: ...
    def records(self) -> bytes:
        """All of them, checked."""

class Windows:
    """Of an epoch's order. Each is its first place, its seed, and (shard, first, count) pieces."""

    def __init__(
        self, windows: list[tuple[int, int, list[tuple[Shard, int, int]]]], lines: int
    ) -> None: ...
    def batch(
        self,
        layout: Literal["sparse", "twin", "planes"],
        *,
        epoch: int,
        start: int,
        size: int,
        children: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """Places `start` to `start + size` of an epoch's order: B rows, fewer at the end.

        With K the dataset's lines, all layouts have `scores` [B, K] (centipawns for the mover,
        the hard target first, padded with -inf) and `results` [B] (NaN if unknown).

        `planes` adds `planes` [B, 19, 8, 8] and `moves` [B, K]. `sparse` adds `inputs` [B, 64],
        `moves` [B, M, 3] (all legal moves, the K lines first) and, on request, `children`
        [B, K, 64] (the inputs after each line). Indices are int16, padded with -1.

        `twin` adds `inputs`, `moves` [B, M, 4] and, for V positions, `views` [V, 2, 112], `phases`
        [V] and `valued` [V]. That is each one's place among the B rows and then their B * K lines.
        With `children`, those after which no capture wins material are among the V.
        """

class Census:
    scores: list[int]
    phases: list[int]
    results: list[int]
    duplicate_share: float
    def add(self, shard: Shard) -> None: ...
