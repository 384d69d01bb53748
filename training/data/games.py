"""The one reader of users' PGN and EPD files."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from delegate.runtime.errors import InputError
from delegate.runtime.files import encoding_of
from training.data import epd, pgn
from training.data.notation import GameInFile

__all__ = ["BadGameError", "GameInFile", "read_games"]

LONGEST_LINE = 1_000_000


class BadGameError(InputError):
    """One game or position of a file cannot be used, though the others may be."""


def read_games(
    path: Path, on_bad: Callable[[BadGameError], None] | None = None
) -> Iterator[GameInFile]:
    """The games of a `.pgn` file, or the positions of an `.epd` or `.fen` file, as a stream.

    A bad one is an error, unless `on_bad` is there to be told of it instead.
    """
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if suffix not in (".pgn", ".epd", ".fen"):
        raise InputError(f"{path} is not named .pgn, .epd or .fen. Unpack or rename it.")
    found = False
    for entry in pgn.entries(_lines(path)) if suffix == ".pgn" else epd.entries(_lines(path)):
        found = True
        try:
            yield entry.game()
        except ValueError as error:
            bad = BadGameError(f"{path}, {entry.place}: {error}. Correct it or remove it.")
            if on_bad is None:
                raise bad from error
            on_bad(bad)
    if not found:
        raise InputError(f"{path} holds no games or positions. Check that it is the right file.")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            encoding = encoding_of(file.read(4))
        # Only names and comments go beyond ASCII, so a Latin-1 file loses nothing that is used.
        with path.open(encoding=encoding, errors="replace") as text:
            for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE + 1), ""), 1):
                if "\0" in line:
                    raise InputError(f"{path}, line {number}: not UTF-8 text. Save it as UTF-8.")
                if len(line) > LONGEST_LINE:
                    raise InputError(
                        f"{path}, line {number}: over {LONGEST_LINE:,} characters. Break it up."
                    )
                # Joined files have a byte order mark at each seam, and old ones end in Ctrl-Z.
                yield number, line.replace("\ufeff", "").replace("\x1a", "").strip()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
