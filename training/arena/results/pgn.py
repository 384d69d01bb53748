"""A match's PGN file. It alone is enough to continue the match and to recompute its result.

Every game carries the terms of the match in its tags. Round `7.1` is the seventh pair's game in
which side A has White, and `7.2` the one in which it has Black.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from delegate.runtime import hashing
from delegate.runtime.changes import change_lines
from delegate.runtime.errors import BusyError, FormatError, InputError
from delegate.runtime.files import naming_full_disk, write_atomically
from delegate.runtime.locks import try_lock
from delegate.runtime.output import note
from delegate.runtime.store import is_meant_for_s3
from delegate.runtime.stored import Format

FORMAT = Format(2)
ON_THE_CLOCK = "time_forfeit"
ON_TIME = (ON_THE_CLOCK, "movetime_forfeit")
"""The endings of a game that was lost on time."""

_START = '[Event "delegate '
_GAME = re.compile(r'((?:\[\w+ ".*"\]\n)+)\n([^\[]*?(?:1-0|0-1|1/2-1/2))(?:\n+|\Z)')
_TAG = re.compile(r'\[(\w+) "(.*)"\]')
_ROUND = re.compile(r"[1-9]\d{0,8}\.[12]")
_COMMENT = re.compile(r"\{([^{}]*)\}")
_LONGEST_TAG = 255
_WHITE_POINTS = {"1-0": 2, "1/2-1/2": 1, "0-1": 0}


class OtherTermsError(InputError):
    """The file's games are of another match."""


@dataclass(frozen=True)
class SavedGame:
    tags: Mapping[str, str]
    movetext: str

    @property
    def round(self) -> tuple[int, int]:
        """The pair and the leg, each from 0."""
        pair, leg = self.tags["Round"].split(".")
        return int(pair) - 1, int(leg) - 1

    @property
    def half_points(self) -> int:
        """What side A scored: 0, 1 or 2."""
        white = _WHITE_POINTS[self.tags["Result"]]
        return 2 - white if self.round[1] else white

    @property
    def is_void(self) -> bool:
        """Whether a fault ended it that says nothing of strength. Using a clock is part of play."""
        return "Fault" in self.tags and self.tags["Ending"] != ON_THE_CLOCK

    @property
    def comments(self) -> list[str]:
        """One for each move, or none in format 1."""
        return _COMMENT.findall(self.movetext)

    @property
    def line(self) -> tuple[str | None, str]:
        """Equal for games that went the same way from the same position."""
        moves, comments = _COMMENT.subn("", self.movetext)
        # Comments move the line breaks. Older games keep theirs, since records hold their hash.
        return self.tags.get("FEN"), " ".join(moves.split()) if comments else moves

    def __str__(self) -> str:
        tags = "".join(f'[{name} "{value}"]\n' for name, value in self.tags.items())
        return f"{tags}\n{self.movetext}\n\n"


Pair = tuple[SavedGame, SavedGame]


def tag_value(text: str) -> str:
    """`text` in a form that needs no escapes, which PGN readers do not agree on."""
    text = " ".join(text.replace('"', "'").replace("\\", "/").split())
    if not text.isprintable():
        text = "".join(c if c.isprintable() else "?" for c in text)
    if len(text) <= _LONGEST_TAG:
        return text
    # The hash keeps long values apart that differ only in what is cut.
    return f"{text[: _LONGEST_TAG - 11]}...{hashing.of_text(text)[:8]}"


def parse(text: str, source: object) -> list[SavedGame]:
    """The games of a file that the arena wrote. A last game that was cut short is left out."""
    if not (text.startswith(_START) or _START.startswith(text)):
        raise InputError(f"{source} was not written by a match of ours. Name another file.")
    games: dict[tuple[int, int], SavedGame] = {}
    offset = 0
    while found := _GAME.match(text, offset):
        game = SavedGame(dict(_TAG.findall(found[1])), found[2])
        version = game.tags.get("DelegateFormat", "")
        FORMAT.refuse_newer(int(version) if version.isdecimal() else 0, source)
        if not _is_whole(game) or game.round in games:
            break
        games[game.round], offset = game, found.end()
    if found or "\n[Event " in text[offset:]:
        raise FormatError(
            f"{source}: game {len(games) + 1} is damaged. Restore the file, or name another."
        )
    return list(games.values())


def _is_whole(game: SavedGame) -> bool:
    return (
        {"Event", "Round", "White", "Black", "Result", "Ending", "SetupA", "SetupB"} <= {*game.tags}
        and _ROUND.fullmatch(game.tags["Round"]) is not None
        and game.movetext.split()[-1] == game.tags["Result"]
    )


def read(path: Path) -> list[SavedGame]:
    try:
        return parse(path.read_text(encoding="utf-8-sig", errors="replace"), path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


class PairedGames:
    """Games that arrive in any order, and the pairs that they complete without a gap."""

    def __init__(self, games: Iterable[SavedGame] = ()) -> None:
        self.by_round: dict[tuple[int, int], SavedGame] = {}
        self.pairs: list[Pair] = []
        """In starting order. Counting pairs as they finish would favour quick games."""
        for game in games:
            self.add(game)

    def add(self, game: SavedGame) -> None:
        self.by_round[game.round] = game
        while all((len(self.pairs), leg) in self.by_round for leg in (0, 1)):
            pair = len(self.pairs)
            self.pairs.append((self.by_round[pair, 0], self.by_round[pair, 1]))


class GameFile:
    def __init__(
        self, path: Path, terms: Mapping[str, str], file: IO[bytes], games: PairedGames
    ) -> None:
        self.path, self.terms, self.games, self._file = path, terms, games, file

    def append(self, game: SavedGame) -> None:
        with naming_full_disk(self.path):
            remaining = str(game).encode()
            while remaining:
                remaining = remaining[self._file.write(remaining) :]
        self.games.add(game)

    def conclude(self, pairs: int | None = None) -> None:
        """Sort the games, keep the first `pairs` if that is given, and close the file."""
        rounds = sorted(r for r in self.games.by_round if pairs is None or r[0] < pairs)
        write_atomically(self.path, "".join(str(self.games.by_round[r]) for r in rounds))
        self._file.close()


@contextmanager
def open_games(path: Path, terms: Mapping[str, str]) -> Iterator[GameFile]:
    """The file of the match with these `terms`, new or to be continued."""
    terms = {name: tag_value(value) for name, value in terms.items()}
    with ExitStack() as stack:
        file = stack.enter_context(_locked(path))
        saved = read(path)
        for game in saved:
            _require_terms(game, terms, path)
        if saved:
            note(f"Continuing from the {len(saved):,} games in {path}.")
        whole = "".join(map(str, saved)).encode()
        if len(whole) != os.fstat(file.fileno()).st_size:
            write_atomically(path, whole)
            file = stack.enter_context(_locked(path))
        games = PairedGames(saved)
        try:
            yield GameFile(path, terms, file, games)
        finally:
            if not games.by_round:
                path.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[IO[bytes]]:
    if is_meant_for_s3(path):
        raise InputError("Games cannot be written to a bucket. Name a local file with --pgn.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name a file for the games.")
        with naming_full_disk(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("ab", buffering=0)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Name another.") from error
    with file:
        if not try_lock(file.fileno()):
            raise BusyError(f"Another match is writing {path}. Wait for it to end.")
        yield file


def _require_terms(game: SavedGame, terms: Mapping[str, str], path: Path) -> None:
    stored = {name: game.tags.get(name) for name in terms}
    if changes := change_lines(stored, terms):
        raise OtherTermsError(
            "\n  ".join([f"{path} holds games played with other settings:", *changes])
            + "\nNew games would not compare with them. Name another file with --pgn."
        )
