"""The one reader of users' PGN and EPD files."""

from collections.abc import Callable, Iterator
from pathlib import Path

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from training.data import epd, pgn
from training.data.downloads import is_pipe, name_of
from training.data.notation import GameInFile
from training.data.texts import Lines, TextKind, texts

__all__ = ["BadGameError", "GameInFile", "read_games"]

KINDS: tuple[TextKind, ...] = ("PGN", "EPD")

Entry = pgn.PgnGame | epd.EpdLine


class BadGameError(InputError):
    """One game or position of a file cannot be used, though the others may be."""

    def __init__(self, name: str, entry: Entry, fault: ValueError) -> None:
        super().__init__(f"{name}, {entry.place}: {fault}. Correct it or remove it.")


def read_games(
    path: Path, on_bad: Callable[[BadGameError], None] | None = None, plies: int | None = None
) -> Iterator[GameInFile]:
    """The games of PGN, up to so many `plies` of each, or the positions of EPD, as a stream.

    A bad one is an error, unless `on_bad` is there to be told of it instead.
    """
    found = False
    for text in texts(path, KINDS):
        for entry in entries(text.kind, text.lines):
            if found and isinstance(entry, pgn.PgnGame) and entry.breaks_off and is_pipe(path):
                # If the download goes further next time, the job continues with this game.
                note(f"Left out: {text.name} ends in the middle of {entry.place}.")
                continue
            text.idle, found = 0, True
            try:
                yield entry.game(plies)
            except ValueError as error:
                if on_bad is None:
                    raise BadGameError(text.name, entry, error) from error
                on_bad(BadGameError(text.name, entry, error))
    if not found:
        raise InputError(
            f"{name_of(path)} holds no games or positions. Check that it is the right file."
        )


def entries(kind: TextKind, lines: Lines) -> Iterator[Entry]:
    return pgn.entries(lines) if kind == "PGN" else epd.entries(lines)
