"""The openings of a match: one for each pair, none twice before all have been used."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from engine.rules import Game
from training.arena.play.large_books import MOST_DRAWN, draw
from training.data.downloads import name_of, rereadable
from training.data.games import GameInFile, read_games

BALANCED, UNBALANCED = Path("balanced"), Path("unbalanced")
"""The shipped books. A user's own has a suffix, so it cannot have one of these names."""
READ_WHOLE = 50_000
"""A book of more lines is sampled."""
NULL_MOVE = "0000"
INITIAL = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"


class Opening(NamedTuple):
    fen: str
    moves: tuple[str, ...]

    def game(self) -> Game:
        return Game(self.fen, self.moves)


@dataclass(frozen=True)
class Book:
    openings: list[Opening]
    description: str
    """Changes with the openings, so that a match is never continued from another book."""

    def __getitem__(self, pair: int) -> Opening:
        return self.openings[pair % len(self.openings)]

    def after(self, used: int) -> "Book":
        """The same book, with the `used` openings at its front moved to its end."""
        if not (first := used % len(self.openings)):
            return self
        openings = self.openings[first:] + self.openings[:first]
        return Book(openings, f"{self.description}, after the first {first}")


def book_file(book: Path | None) -> Path | None:
    """The user's file that the setting `book` names, unless it names a shipped book."""
    return None if book in (BALANCED, UNBALANCED) else book


def shipped_file(book: Path) -> Path:
    return Path(__file__).parents[1] / "books" / f"{book}.txt"


def shipped_openings(book: Path) -> list[Opening]:
    lines = shipped_file(book).read_text().splitlines()
    return [Opening(INITIAL, tuple(line.split())) for line in lines]


def load_book(path: Path | None, plies: int, seed: int, wanted: int = MOST_DRAWN) -> Book:
    """A shipped book, or the first `plies` of each entry of a user's file, in a seeded order.

    Of a large file it has only the `wanted` first. Those are the same whatever their number.
    """
    if not path or not book_file(path):
        return _shuffled(shipped_openings(path or BALANCED), seed)
    file = rereadable(path)
    try:
        return _of_user(file, plies, seed, wanted)
    except InputError as error:  # A pipe's copy has a name that the user has never seen.
        raise InputError(str(error).replace(str(file), name_of(path))) from error


def _of_user(file: Path, plies: int, seed: int, wanted: int) -> Book:
    sample = draw(file, seed)
    if sample.lines <= READ_WHOLE:
        book = _shuffled(list(_playable(read_games(file, plies=plies))), seed)
    else:
        openings = list(islice(_playable(sample.games(plies)), max(wanted, 1)))
        digest = hashing.of_text(f"{hashing.of_path(file)} {plies}")
        book = Book(openings, f"drawn from {sample.entries} openings, sha256={digest[:16]}")
    if not book.openings:
        raise InputError(f"{file}: every opening ends its game. Lower --book-plies.")
    return book


def placing(game: Game) -> str:
    """The position without its move counters: equal for openings that transpose."""
    return game.fen.rsplit(" ", 2)[0]


def _shuffled(openings: list[Opening], seed: int) -> Book:
    digest = hashing.of_text(repr([tuple(opening) for opening in openings]))
    random.Random(seed).shuffle(openings)
    return Book(openings, f"{len(openings)} openings, sha256={digest[:16]}")


def _playable(games: Iterable[GameInFile]) -> Iterator[Opening]:
    seen = set()
    for each in games:
        opening = Opening(each.fen, tuple(takewhile(NULL_MOVE.__ne__, each.moves)))
        game = opening.game()
        if game.ending is None and (place := placing(game)) not in seen:
            seen.add(place)
            yield opening
