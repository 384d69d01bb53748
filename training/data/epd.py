"""EPD: a position a line, with or without move counters, then operations such as `bm Nf3;`.

Suites keep to the standard only loosely, so an operation is read only by a command that needs it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import chess

from training.data.notation import GameInFile, checked_fen, legal_move

COMMENTS = ("#", "%", ";", "//")

_EPD = re.compile(r"((?:\S+\s+){3}[^\s;]+)(\s+\d+\s+\d+\b)?(.*)")
_QUOTED = re.compile(r'"[^"]*"')
_ID = re.compile(r'(?:"[^"]*"|[^"])*?\bid\s+(?:"([^"]*)"|([^;]*))')
_OPCODE = re.compile("[a-z]{2,}|c[09]")
"""Some suites leave out the semicolon before one."""
_NO_MOVE = re.compile(r"[+#!?.]*(?:(?<=#)-?\d+)?")
"""A mark that stands apart from its move, or a count of moves until mate, as in `bm #3`."""


class Solution(NamedTuple):
    name: str
    fen: str
    best: tuple[str, ...]
    avoid: tuple[str, ...]


class EpdLine(NamedTuple):
    place: str
    text: str

    def game(self, plies: int | None = None) -> GameInFile:
        return GameInFile(self._parts()[0], is_position=True)

    @property
    def names_a_move(self) -> bool:
        return any(_moves(self.text, opcode) for opcode in ("bm", "am"))

    def solution(self) -> Solution:
        fen, operations = self._parts()
        board, named = chess.Board(fen), _ID.match(operations)

        def moves(opcode: str) -> tuple[str, ...]:
            return tuple(legal_move(board, word).uci() for word in _moves(operations, opcode))

        name = named and (named[1] or named[2] or "").strip()
        return Solution(name or self.place, fen, moves("bm"), moves("am"))

    def _parts(self) -> tuple[str, str]:
        parts = _EPD.match(chess.STARTING_FEN if self.text == "startpos" else self.text)
        if parts is None:
            raise ValueError(f"{self.text[:100]!r} is not a FEN")
        position, counters, operations = parts.groups()
        if not counters:
            clock, number = (_count(operations, opcode) for opcode in ("hmvc", "fmvn"))
            counters = f" {clock or 0} {number or 1}"
        return checked_fen(position + counters), operations


def entries(lines: Iterable[tuple[int, str]]) -> Iterator[EpdLine]:
    for number, line in lines:
        if line and not line.startswith(COMMENTS):
            yield EpdLine(f"line {number}", line)


def _words(operations: str, opcode: str) -> list[str]:
    found = re.search(rf"(?:^|[;\s]){opcode}\s([^;]*)", _QUOTED.sub(";", operations))
    words = re.findall(r"[^\s,]+", found[1]) if found else []
    return list(takewhile(lambda word: not _OPCODE.fullmatch(word), words))


def _moves(operations: str, opcode: str) -> list[str]:
    return [word for word in _words(operations, opcode) if not _NO_MOVE.fullmatch(word)]


def _count(operations: str, opcode: str) -> str | None:
    words = _words(operations, opcode) if opcode in operations else []
    return words[0] if words and words[0].isdecimal() else None
