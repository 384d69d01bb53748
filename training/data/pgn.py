"""PGN: the main line of each game.

python-chess's reader is not used, as it skips what it does not know:
`Sf3` would be read as a pawn's move, and a blank line would split a game in two.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import chess

from training.data.notation import GameInFile, checked_fen, checked_moves

MOST_PLIES = 20_000
"""More than the longest game that the rules allow."""

_RESULTS = {"1-0": "1-0", "0-1": "0-1", "1/2-1/2": "1/2-1/2", "½-½": "1/2-1/2", "1/2": "1/2-1/2"}
_ENDINGS = (*_RESULTS, "*")
_STANDARD = ("", "standard", "chess", "normal", "classical", "from position")
_TOKEN = re.compile(
    r"""\[\s*(?P<name>\w+)\s*"(?P<tag>.{0,4096}?)"\s*\]
    | (?P<comment>\{[^}]*\}?) | ;.*
    | (?P<bracket>[()])
    | (?P<result>1[-\u2013]0|0[-\u2013]1|1/2(?:[-\u2013]1/2)?|½[-\u2013]½|\*)
    | \$\d+ | \d+(?:[.…]+|(?=\s|$))(?<!0000) | [.…]+ | e\.p\.
    | (?P<word>--|[^\s{();$!?+\-=/±∓∞⩱⩲][^\s{();$]*)""",
    re.VERBOSE,
)


@dataclass
class PgnGame:
    number: int | None
    """None for a game that was read without those before it."""
    line: int
    tags: dict[str, str] = field(default_factory=dict)
    words: list[tuple[int, str]] = field(default_factory=list)
    """The main line, each move with the number of its line in the file."""
    ending: str | None = None
    open_variations: int = 0
    open_comment: bool = False
    breaks_off: bool = False
    """Whether the input ends before its result."""

    @property
    def place(self) -> str:
        return f"line {self.line} (game {self.number})" if self.number else f"line {self.line}"

    def is_ended_by(self, tag: str) -> bool:
        return bool(self.words) or (tag == "event" and tag in self.tags)

    def game(self, plies: int | None = None) -> GameInFile:
        if (variant := self.tags.get("variant", "")).lower() not in _STANDARD:
            alias = " (Chess960)" if variant.lower().startswith("fischer") else ""
            raise ValueError(
                f"it is of the variant {variant[:40]}{alias}, and only standard chess is supported"
            )
        if self.open_comment or self.open_variations:
            raise ValueError(f"its {'{ }' if self.open_comment else '( )'} brackets do not match")
        if len(self.words) > MOST_PLIES:
            raise ValueError(f"it has more than {MOST_PLIES:,} plies")
        fen, words = checked_fen(self.tags.get("fen") or chess.STARTING_FEN), self.words[:plies]
        moves = checked_moves(fen, [word for _, word in words], self._go_to)
        results = (
            text.replace("\u2013", "-") for text in (self.tags.get("result"), self.ending) if text
        )
        result = next(filter(None, map(_RESULTS.get, results)), "*")
        return GameInFile(fen, tuple(moves), result)

    def _go_to(self, ply: int) -> None:
        self.line = self.words[ply][0]


def entries(lines: Iterable[tuple[int, str]]) -> Iterator[PgnGame]:
    """A game ends at its result, or at the tags of the next."""
    entry, count, in_comment = None, 0, False
    for number, line in lines:
        if in_comment:
            line = "{" + line
        elif line.startswith("%"):
            continue
        for token in _TOKEN.finditer(line):
            kind = token.lastgroup
            if kind == "comment":
                in_comment = not token[0].endswith("}")
            if kind in (None, "comment"):
                continue
            if entry and kind == "tag" and entry.is_ended_by(token["name"].lower()):
                yield entry
                entry = None
            if entry is None:
                count += 1
                entry = PgnGame(count, number)
            if kind == "tag":
                entry.tags[token["name"].lower()] = token["tag"].strip()
            elif kind == "bracket":
                entry.open_variations += 1 if token[0] == "(" else -1
            elif entry.open_variations:
                continue
            elif kind == "result":
                entry.ending = token[0]
                yield entry
                entry = None
            elif len(entry.words) <= MOST_PLIES:
                entry.words.append((number, token[0]))
    if in_comment:
        entry = entry or PgnGame(count + 1, number)
        entry.open_comment = True
    if entry:
        entry.breaks_off = True
        yield entry


def pieces(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Cuts a file between its games, far faster than it could be read. Each has its first line."""
    piece: list[str] = []
    first, has_moves, in_comment = 0, False, False
    for number, line in lines:
        is_tag = line.startswith("[") and not in_comment
        if is_tag and has_moves:
            yield first, "\n".join(piece)
            piece, has_moves = [], False
        if not piece:
            if not line:
                continue
            first = number
        piece.append(line)
        if line and not is_tag:
            opens, closes = line.rfind("{"), line.rfind("}")
            has_moves, in_comment = True, in_comment if opens == closes else opens > closes
            if line.endswith(_ENDINGS) and not in_comment:
                yield first, "\n".join(piece)
                piece, has_moves = [], False
    if piece:
        yield first, "\n".join(piece)
