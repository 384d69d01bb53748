"""The openings of a match: one for each pair, none twice before all have been used."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from engine.rules import Game
from training.data.games import read_games

OWN_BOOK = Path(__file__).parents[1] / "books" / "balanced.txt"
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


def load_book(path: Path | None, plies: int, seed: int) -> Book:
    """Our own book, or the first `plies` of each entry of an EPD or PGN file, in a seeded order."""
    if path is None:
        lines = OWN_BOOK.read_text().splitlines()
        openings = [Opening(INITIAL, tuple(line.split())) for line in lines]
    else:
        openings = _playable(
            Opening(game.fen, tuple(takewhile(NULL_MOVE.__ne__, game.moves[:plies])))
            for game in read_games(path)
        )
        if not openings:
            raise InputError(f"{path}: every opening ends its game. Lower --book-plies.")
    digest = hashing.of_text(repr([tuple(opening) for opening in openings]))
    random.Random(seed).shuffle(openings)
    return Book(openings, f"{len(openings)} openings, sha256={digest[:16]}")


def placing(game: Game) -> str:
    """The position without its move counters: equal for openings that transpose."""
    return game.fen.rsplit(" ", 2)[0]


def _playable(openings: Iterable[Opening]) -> list[Opening]:
    distinct: dict[str, Opening] = {}
    for opening in openings:
        game = opening.game()
        if game.ending is None:
            distinct.setdefault(placing(game), opening)
    return list(distinct.values())
