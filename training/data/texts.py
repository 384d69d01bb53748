"""The lines of users' games, positions, puzzles and evaluations, however large their files are."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal

from delegate.runtime.errors import InputError
from delegate.runtime.files import encoding_of
from delegate.runtime.output import counted, note
from training.data.downloads import Unpacked, members, name_of

TextKind = Literal["PGN", "EPD", "CSV", "JSONL"]
Lines = Iterator[tuple[int, str]]

LONGEST_LINE = 1_000_000
LONGEST_ENTRY = 2_000_000
"""In characters, with whatever lies between it and the entry before."""

_BY_SUFFIX: dict[str, TextKind] = {
    ".pgn": "PGN",
    ".epd": "EPD",
    ".fen": "EPD",
    ".csv": "CSV",
    ".jsonl": "JSONL",
}
_BOARD = r"(?:\w{1,8}/){7}\w{1,8} "
_BY_CONTENT: dict[str, TextKind] = {
    r'\{\s*"': "JSONL",
    _BOARD: "EPD",
    rf'\S*[,;\t]"?{_BOARD}': "CSV",
}


class Text:
    """One file. Its reader sets `idle` to 0 at each entry that it finds."""

    def __init__(self, member: Unpacked) -> None:
        self.name, self.idle = member.name, 0
        batches = self._batches(member.blocks)
        first = next(batches, (1, []))
        self.head = first[1]
        """Its first lines."""
        self.kind = _BY_SUFFIX.get(member.suffix) or _kind_of(self.head)
        self.batches = chain([first], batches)
        """Many lines at a time, each batch with the number of its first."""

    @property
    def lines(self) -> Lines:
        """Each with its number, and without the space around it."""
        numbered = (enumerate(map(str.strip, lines), first) for first, lines in self.batches)
        return chain.from_iterable(numbered)

    def _batches(self, blocks: Iterator[bytes]) -> Iterator[tuple[int, list[str]]]:
        number, unfinished = 1, ""
        for piece in chain(_decoded(blocks), ["\n"]):
            if self.idle > LONGEST_ENTRY:
                raise InputError(
                    f"{self.name}, line {number}: no game or position has ended for over "
                    f"{LONGEST_ENTRY:,} characters. Check that it is the right file."
                )
            self.idle += len(piece)
            text = unfinished + piece
            lines = text.split("\n")
            if len(lines[0]) > LONGEST_LINE:
                raise InputError(
                    f"{self.name}, line {number}: over {LONGEST_LINE:,} characters. Break it up."
                )
            unfinished = lines.pop()
            if "\0" in text:
                lines = self._without_nul(lines, number)
            if lines:
                yield number, lines
                number += len(lines)

    def _without_nul(self, lines: list[str], first: int) -> list[str]:
        """Several well-known suites end in one."""
        lines = [line.rstrip("\0") for line in lines]
        for number, line in enumerate(lines, first):
            if "\0" in line:
                raise InputError(
                    f"{self.name}, line {number}: not UTF-8 text. Save it as UTF-8 or, if it is "
                    "compressed, end its name with a suffix such as .zst."
                )
        return lines


def texts(path: Path, kinds: Collection[TextKind]) -> Iterator[Text]:
    """The file at `path`, or those in its archive that are named as one of the `kinds`."""
    wanted, others, found = " or ".join(kinds), [], False
    for member in members(path):
        if member.is_archived and _BY_SUFFIX.get(member.suffix) not in kinds:
            others.append(member.name)
            continue
        text, found = Text(member), True
        if text.kind not in kinds:
            raise InputError(f"{text.name} is {text.kind} or other text, and {wanted} is needed.")
        yield text
    if others and not found:
        raise InputError(
            f"{name_of(path)} holds no file named as {wanted}, only {others[0]}. If that is the "
            "one, take it out of the archive."
        )
    if others:
        note(f"Left out {counted(len(others), 'file')} not named as {wanted}: {others[0]} first.")


def _decoded(blocks: Iterator[bytes]) -> Iterator[str]:
    first = next(blocks, b"")
    # Only names and comments go beyond ASCII, so a Latin-1 file loses nothing that is used.
    decoder = codecs.getincrementaldecoder(encoding_of(first))("replace")
    with_newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    for block in chain([first], blocks):
        # Joined files have a byte order mark at each seam, and old ones end in Ctrl-Z.
        yield with_newlines.decode(block).replace("\ufeff", "").replace("\x1a", "")


def _kind_of(head: list[str]) -> TextKind:
    """For a file whose name does not say, such as a pipe."""
    for line in map(str.strip, head[:50]):
        if line.startswith("["):
            break
        for start, kind in _BY_CONTENT.items():
            if re.match(start, line):
                return kind
    return "PGN"
