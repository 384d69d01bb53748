"""EPD: a position a line, with or without move counters, then operations such as `bm Nf3;`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from training.data.notation import GameInFile, checked_board, legal_move

_EPD = re.compile(r"((?:\S+\s+){3}[^\s;]+)(\s+\d+\s+\d+\b)?(.*)")
_OPERATION = re.compile(r'([^\s;"]+)((?:"[^"]*"|[^;"])*)')


class EpdLine(NamedTuple):
    place: str
    text: str

    def game(self) -> GameInFile:
        parts = _EPD.match(self.text)
        if parts is None:
            raise ValueError(f"{self.text[:100]!r} is not a FEN")
        operations = {code: value.strip() for code, value in _OPERATION.findall(parts[3])}
        counters = parts[2] or f" {operations.get('hmvc', 0)} {operations.get('fmvn', 1)}"
        board = checked_board(parts[1] + counters)
        best, avoid = (
            tuple(
                legal_move(board, word).uci() for word in re.findall(r"[^\s,]+", operations[code])
            )
            if code in operations
            else ()
            for code in ("bm", "am")
        )
        name = operations.get("id", "").strip('"') or self.place
        return GameInFile(board.fen(en_passant="fen"), best=best, avoid=avoid, name=name)


def entries(lines: Iterable[tuple[int, str]]) -> Iterator[EpdLine]:
    for number, line in lines:
        if line and not line.startswith(("#", "%", ";", "//")):
            yield EpdLine(f"line {number}", line)
