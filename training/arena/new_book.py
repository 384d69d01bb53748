"""Makes a shipped book: `python -m training.arena.new_book NAME COUNT > FILE`.

A `balanced` opening is a random walk among the moves that Stockfish finds nearly best, kept if a
deeper search calls its end level. An `unbalanced` one is a balanced one in which Black's last move
is replaced by an inaccuracy. Replacing a book changes the terms of every match that uses it.
"""

import random
import sys
from collections.abc import Iterator
from itertools import islice

import chess
from chess.engine import INFO_PV, INFO_SCORE, Limit, SimpleEngine

from training.arena.play.openings import BALANCED, shipped_openings
from training.stockfish import find_stockfish

PLIES = 8
LINES = 6
WALK_DEPTH = 4
NEARLY_BEST_CP = 60
CHECK_DEPTH = 9
LEVEL_CP = 60
WHITES_LEAD_CP = range(90, 141)
"""At about 100, Stockfish wins half of its games against itself."""
INACCURATE_LINES = 16
INACCURACIES_PER_POSITION = 2
MATE_CP = 30_000


def balanced(engine: SimpleEngine) -> Iterator[list[chess.Move]]:
    """Openings without end, no two of which reach the same position."""
    choose = random.Random(0).choice
    good_moves: dict[str, list[chess.Move]] = {}
    reached: set[str] = set()
    while True:
        board = chess.Board()
        while board.ply() < PLIES and not board.is_game_over():
            if (position := board.epd()) not in good_moves:
                good_moves[position] = _nearly_best(engine, board)
            board.push(choose(good_moves[position]))
        if board.epd() not in reached:
            reached.add(board.epd())
            if abs(_whites_lead(engine, board)) <= LEVEL_CP:
                yield board.move_stack


def unbalanced(engine: SimpleEngine) -> Iterator[list[chess.Move]]:
    """Openings that favour White, so that strong players do not draw every game."""
    reached: set[str] = set()
    for opening in shipped_openings(BALANCED):
        board = chess.Board()
        for move in opening.moves[:-1]:
            board.push_uci(move)
        yield from islice(_inaccuracies(engine, board, reached), INACCURACIES_PER_POSITION)


def _inaccuracies(
    engine: SimpleEngine, board: chess.Board, reached: set[str]
) -> Iterator[list[chess.Move]]:
    for move, blacks_score in _scored_moves(engine, board, INACCURATE_LINES).items():
        after = board.copy()
        after.push(move)
        if -blacks_score in WHITES_LEAD_CP and after.epd() not in reached:
            reached.add(after.epd())
            if _whites_lead(engine, after) in WHITES_LEAD_CP:
                yield after.move_stack


def _nearly_best(engine: SimpleEngine, board: chess.Board) -> list[chess.Move]:
    scores = _scored_moves(engine, board, LINES)
    return [move for move, cp in scores.items() if cp >= max(scores.values()) - NEARLY_BEST_CP]


def _scored_moves(engine: SimpleEngine, board: chess.Board, count: int) -> dict[chess.Move, int]:
    lines = engine.analyse(board, Limit(depth=WALK_DEPTH), multipv=count, info=INFO_SCORE | INFO_PV)
    return {line["pv"][0]: line["score"].relative.score(mate_score=MATE_CP) for line in lines}


def _whites_lead(engine: SimpleEngine, board: chess.Board) -> int:
    verdict = engine.analyse(board, Limit(depth=CHECK_DEPTH), info=INFO_SCORE)
    return verdict["score"].white().score(mate_score=MATE_CP)


if __name__ == "__main__":
    name, count = sys.argv[1:]
    openings = {"balanced": balanced, "unbalanced": unbalanced}[name]
    with SimpleEngine.popen_uci(str(find_stockfish().path)) as stockfish:
        for moves in islice(openings(stockfish), int(count)):
            print(*(move.uci() for move in moves), flush=True)
