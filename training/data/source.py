"""A user's PGN or EPD file as the games to label."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import chess

from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from engine._native.data import Teacher
from training.data.games import BadGameError, GameInFile, read_games
from training.data.teachers import Lesson

CHECKED_FIRST = 200_000
"""So many positions are read before any is labelled, so that most faults cost no work."""
POSITIONS_TOGETHER = 50
"""Of an EPD file. Clearing Stockfish's memory costs more than a shallow search does."""
BAD_GAMES_NAMED = 5


class SourceFile:
    def __init__(self, path: Path, skip_bad_games: bool, wanted: int | None) -> None:
        self.path, self._skip_bad_games = path, skip_bad_games
        self._is_pgn = path.suffix.lower() == ".pgn"
        self.positions = self._count(wanted)
        """How many will be labelled, if that is known."""
        self.sha256 = hashing.of_file(path)

    def lessons(self, first: int) -> Iterator[Lesson]:
        bad = 0

        def report(error: BadGameError) -> None:
            nonlocal bad
            bad += 1
            if bad <= BAD_GAMES_NAMED:
                note(f"Left out: {error}")

        games = ((key, game.fen, game.moves, game.result) for key, game in self._games(report))
        together = 1 if self._is_pgn else POSITIONS_TOGETHER
        try:
            for group in islice(iter(lambda: list(islice(games, together)), []), first, None):
                yield partial(Teacher.annotate, games=group)
        finally:
            if bad > BAD_GAMES_NAMED:
                note(f"Left out {bad:,} bad games of {self.path} in all.")

    def _count(self, wanted: int | None) -> int | None:
        positions, bad = 0, deque[BadGameError](maxlen=1)
        for _, game in self._games(bad.append):
            positions += len(game.moves) or 1
            if positions >= min(wanted or CHECKED_FIRST, CHECKED_FIRST):
                return wanted
        if bad and not positions:
            raise InputError(f"No game can be labelled. The last is {bad[0]}")
        if not positions:
            raise InputError(
                f"{self.path} has games, but no moves to label. Check that it is the right file."
            )
        return positions

    def _games(self, on_bad: Callable[[BadGameError], None]) -> Iterator[tuple[int, GameInFile]]:
        """Each distinct game with its id, which is a hash of its moves."""
        seen = set()
        try:
            for game in read_games(self.path, on_bad if self._skip_bad_games else None):
                digest = hashlib.sha256(" ".join((game.fen, *game.moves)).encode()).digest()
                game_id = int.from_bytes(digest[:8])
                is_blank = self._is_pgn and not game.moves and game.fen == chess.STARTING_FEN
                if game_id not in seen and not is_blank:
                    seen.add(game_id)
                    yield game_id, game
        except BadGameError as error:
            raise InputError(f"{error} Or pass --skip-bad-games.") from error
