"""A seeded sample of a book's entries, drawn without reading the others as chess."""

import heapq
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from delegate.runtime.errors import InputError
from training.data import epd, pgn
from training.data.games import KINDS, BadGameError, GameInFile, entries
from training.data.texts import Text, TextKind, texts

MOST_DRAWN = 100_000
MOST_ENTRIES = 200_000_000


@dataclass(frozen=True)
class Draw:
    lines: int
    entries: int
    """Of the whole book."""
    drawn: list[tuple[float, str, TextKind, int, str]]
    """In their order: the lot that each drew, its file's name and kind, its line and its text."""

    def games(self, plies: int) -> Iterator[GameInFile]:
        for _, name, kind, first, piece in self.drawn:
            for entry in entries(kind, enumerate(piece.split("\n"), first)):
                if isinstance(entry, pgn.PgnGame):
                    entry.number = None
                try:
                    yield entry.game(plies)
                except ValueError as error:
                    raise BadGameError(name, entry, error) from error


def draw(path: Path, seed: int) -> Draw:
    """Each entry draws a lot, and the highest are kept."""
    lot, kept, bar = random.Random(seed).random, list[tuple[float, str, TextKind, int, str]](), 0.0
    lines = count = 0
    for text in texts(path, KINDS):
        number = 0
        for number, piece in _pieces(text):
            text.idle, count = 0, count + 1
            if (own := lot()) < bar:
                continue
            heapq.heappush(kept, (own, text.name, text.kind, number, piece))
            if len(kept) > MOST_DRAWN:
                bar = heapq.heappop(kept)[0]
            if count > MOST_ENTRIES:
                raise InputError(f"{text.name} has over {MOST_ENTRIES:,} openings. Use a part.")
        lines += number
    return Draw(lines, count, sorted(kept, reverse=True))


def _pieces(text: Text) -> Iterator[tuple[int, str]]:
    if text.kind == "PGN":
        return pgn.pieces(text.lines)
    return (each for each in text.lines if each[1] and not each[1].startswith(epd.COMMENTS))
