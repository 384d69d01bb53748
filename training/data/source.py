"""A user's PGN or EPD as the games to label."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path

import chess

from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from engine._native.data import Remembered, Teacher
from training.data.downloads import is_pipe, name_of
from training.data.games import BadGameError, GameInFile, read_games
from training.data.teachers import Lesson

CHECKED_FIRST = 200_000
"""So many positions of a file are read before any is labelled, so that most faults cost no work."""
TELLING_GAMES = 100
"""A pipe is known again by so many of its first games."""
POSITIONS_TOGETHER = 50
"""Of an EPD file. Clearing Stockfish's memory costs more than a shallow search does."""
BAD_GAMES_NAMED = 5
MOST_REPEATS = 10_000
"""In a row, or ten times the games before them: a file may have been joined to itself."""

Games = Iterator[tuple[int, GameInFile]]
"""Each with its id, which is a hash of its moves."""


class SourceFile:
    def __init__(self, path: Path, skip_bad_games: bool, wanted: int | None) -> None:
        self.path, self._skip_bad_games, self._bad = path, skip_bad_games, 0
        self._games, self._steps = self._distinct(self._leave_out), deque[int]()
        if is_pipe(path):
            head = list(islice(self._games, TELLING_GAMES))
            self._games = chain(head, self._games)
            self.name, self.positions = "a pipe", wanted
            self.sha256 = hashing.of_value([game_id for game_id, _ in head])
        else:
            self.name, self.positions = path.name, self._count(wanted)
            """How many will be labelled, if that is known."""
            self.sha256 = hashing.of_file(path)

    def lessons(self, first: int) -> Iterator[Lesson]:
        """They can be asked for once."""
        # A pipe that ended in mid-group may go further next time, so its cursor counts entries.
        piped = is_pipe(self.path)
        groups = (
            _groups(islice(self._games, first, None))
            if piped
            else islice(_groups(self._games), first, None)
        )
        try:
            for group in groups:
                self._steps.append(len(group) if piped else 1)
                games = [(key, game.fen, game.moves, game.result) for key, game in group]
                yield partial(Teacher.annotate, games=games)
        finally:
            if self._bad > BAD_GAMES_NAMED:
                note(f"Left out {self._bad:,} bad games of {name_of(self.path)} in all.")

    def step(self) -> int:
        """How far the oldest lesson that is not yet stored moves the cursor."""
        return self._steps.popleft()

    def _leave_out(self, error: BadGameError) -> None:
        self._bad += 1
        if self._bad <= BAD_GAMES_NAMED:
            note(f"Left out: {error}")

    def _count(self, wanted: int | None) -> int | None:
        positions, bad = 0, deque[BadGameError](maxlen=1)
        for _, game in self._distinct(bad.append):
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

    def _distinct(self, on_bad: Callable[[BadGameError], None]) -> Games:
        ids, distinct, repeats = Remembered(), 0, 0
        try:
            for game in read_games(self.path, on_bad if self._skip_bad_games else None):
                digest = hashlib.sha256(" ".join((game.fen, *game.moves)).encode()).digest()
                game_id = int.from_bytes(digest[:8])
                is_blank = not (game.is_position or game.moves) and game.fen == chess.STARTING_FEN
                if not is_blank and ids.is_new(game_id):
                    distinct, repeats = distinct + 1, 0
                    yield game_id, game
                elif (repeats := repeats + 1) > max(MOST_REPEATS, 10 * distinct):
                    raise InputError(
                        f"{name_of(self.path)} has {repeats:,} repeated or empty games in a row, "
                        f"after {distinct:,} others. Check that it is the right file."
                    )
        except BadGameError as error:
            raise InputError(f"{error} Or pass --skip-bad-games.") from error


def _groups(games: Games) -> Iterator[list[tuple[int, GameInFile]]]:
    for are_positions, alike in groupby(games, lambda each: each[1].is_position):
        while group := list(islice(alike, POSITIONS_TOGETHER if are_positions else 1)):
            yield group
