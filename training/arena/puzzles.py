"""Puzzle suites: EPD with `bm` or `am`, and Lichess's CSV."""

import csv
import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict, Field

from delegate.runtime.errors import ChessError, EngineError, InputError
from delegate.runtime.output import counted, note
from delegate.runtime.progress import progress
from delegate.runtime.settings import Settings
from engine.rules import Game
from training.arena.play.entrants import Entrant, enter
from training.arena.play.local import LocalRunner
from training.arena.play.side import SideSettings
from training.arena.results.match_result import Side
from training.arena.results.pgn import ON_TIME
from training.arena.statistics.elo import Z95
from training.data import epd
from training.data.downloads import name_of
from training.data.games import BadGameError
from training.data.notation import plain_dashes
from training.data.texts import Text, texts

LICHESS_COLUMNS = ["puzzleid", "fen", "moves"]
TITLE_ROWS = 20
MOST_MISPRINTS = 20
"""With more, it is the wrong kind of file."""


class PuzzleSettings(Settings):
    model_config = ConfigDict(title="Puzzles, instead of games")

    puzzles: Path | None = None
    """Score this suite: EPD with `bm` or `am`, or Lichess's CSV."""
    max_puzzles: int = Field(10_000, ge=1, le=1_000_000)
    """Take no more than this many from the start of the suite."""


class PuzzlePosition(NamedTuple):
    game: Game
    best: tuple[str, ...]
    avoid: tuple[str, ...] = ()

    def accepts(self, move: str | None, mates: bool) -> bool:
        return mates or (move not in self.avoid and (move in self.best or not self.best))


class Puzzle(NamedTuple):
    name: str
    questions: list[PuzzlePosition]
    """One for each move that the solver must find."""


@dataclass(frozen=True)
class PuzzleScore:
    player: Side
    puzzles: int
    solved: int
    share: float
    interval: tuple[float, float]
    missed: list[str]


def solve(player: Entrant, suite: Path, most: int, threads: int | None = None) -> PuzzleScore:
    """A puzzle is solved when every one of its moves is found. Any mate in one is right."""
    puzzles = list(islice(read_puzzles(suite), most))
    if not puzzles:
        raise InputError(
            f"{name_of(suite)} holds no puzzle. A suite is EPD with moves under `bm` or `am`, or "
            "Lichess's CSV."
        )
    asked = [(number, q) for number, puzzle in enumerate(puzzles) for q in puzzle.questions]
    fixtures = [(q.game, q.game.white_to_move, number) for number, q in asked]
    # Each is a game of one ply, so the opponent never moves.
    answers = LocalRunner(threads, 1, len(asked)).play(
        player, enter("material", SideSettings()), fixtures
    )
    missed, late = set(), set()
    with progress(f"Solving {suite}", len(asked)) as report, closing(answers):
        for done, played in enumerate(answers, 1):
            number, question = asked[played.fixture]
            if played.ending in ON_TIME:
                late.add(number)
            elif played.fault:
                raise EngineError(f"{suite}, {puzzles[number].name}: {played.fault}")
            elif not question.accepts(played.last_move, played.ending == "checkmate"):
                missed.add(number)
            report(done)
    if late:
        note(f"{counted(len(late), 'puzzle')} missed by overstepping --movetime and --time-margin.")
    missed |= late
    solved = len(puzzles) - len(missed)
    return PuzzleScore(
        Side(player.name, player.setup),
        len(puzzles),
        solved,
        solved / len(puzzles),
        _wilson(solved, len(puzzles)),
        [puzzles[number].name for number in sorted(missed)],
    )


def read_puzzles(suite: Path) -> Iterator[Puzzle]:
    for text in texts(suite, ("EPD", "CSV")):
        for puzzle in _lichess(text) if text.kind == "CSV" else _epd(text):
            text.idle = 0
            yield puzzle


def _wilson(successes: int, trials: int) -> tuple[float, float]:
    centre = successes + Z95**2 / 2
    spread = Z95 * math.sqrt(successes * (trials - successes) / trials + Z95**2 / 4)
    low, high = ((centre + sign * spread) / (trials + Z95**2) for sign in (-1, 1))
    return round(low, 4) + 0.0, round(high, 4)


def _epd(text: Text) -> Iterator[Puzzle]:
    """Well-known suites have misprints. Every player gets the same suite without them."""
    unasked = misprints = 0
    for entry in epd.entries(text.lines):
        if not entry.names_a_move:
            unasked += 1
            continue
        try:
            name, fen, best, avoid = entry.solution()
            if (game := Game(fen)).ending:
                raise ValueError("the game is over there")
        except ValueError as error:
            note(f"Left out: {BadGameError(text.name, entry, error)}")
            if (misprints := misprints + 1) > MOST_MISPRINTS:
                raise InputError(f"{text.name} has over {MOST_MISPRINTS} misprints.") from error
        else:
            yield Puzzle(name, [PuzzlePosition(game, best, avoid)])
    if unasked:
        note(f"Left out {counted(unasked, 'line')} of {text.name} with no move under `bm` or `am`.")


def _lichess(text: Text) -> Iterator[Puzzle]:
    """Each line's moves start with the opponent's, and then alternate."""
    for line, row in _rows(text):
        name, moves = row.get("puzzleid"), row.get("moves", "").split()
        fen = plain_dashes(row.get("fen", ""))
        if not fen or len(moves) < 2:
            raise InputError(
                f"{text.name}, line {line}: a FEN and at least two moves are needed. Use Lichess's "
                "columns: PuzzleId, FEN, Moves."
            )
        try:
            Game(fen, moves)
        except ChessError as error:
            raise InputError(f"{text.name}, line {line}: {error}") from error
        questions = [
            PuzzlePosition(Game(fen, moves[:n]), (moves[n],)) for n in range(1, len(moves), 2)
        ]
        yield Puzzle(name or f"line {line}", questions)


def _rows(text: Text) -> Iterator[tuple[int, dict[str, str]]]:
    """The early editions of Lichess's file have no header."""
    delimiter = max(",;\t", key="".join(text.head[:TITLE_ROWS]).count)
    lines = chain.from_iterable(batch for _, batch in text.batches)
    reader, columns = csv.reader(lines, delimiter=delimiter), LICHESS_COLUMNS
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    try:
        for line, cells in chain(_without_title(list(islice(rows, TITLE_ROWS))), rows):
            if header := _header(cells):
                columns = header
            elif any(cells):
                yield line, dict(zip(columns, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{text.name} is not CSV: {error}.") from error


def _header(cells: list[str]) -> list[str] | None:
    names = [cell.lower().replace(" ", "").replace("_", "") for cell in cells]
    return names if {"fen", "moves"} <= set(names) else None


def _without_title(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Drops a spreadsheet's title rows above the header, but never a row that holds a FEN."""
    start = next((place for place, (_, cells) in enumerate(rows) if _header(cells)), 0)
    return [row for row in rows[:start] if "".join(row[1]).count("/") >= 7] + rows[start:]
