"""Makes the opening book: `python -m training.arena.new_book COUNT > FILE`.

Each opening is a random walk among the moves that Stockfish finds nearly best, kept if a deeper
search calls its end level. Replacing the book changes the terms of every match that uses it.
"""

import random
import sys
from collections.abc import Iterator
from itertools import islice

import chess
from chess.engine import INFO_PV, INFO_SCORE, Limit, SimpleEngine

from training.stockfish import find_stockfish

PLIES = 8
LINES = 6
WALK_DEPTH = 4
NEARLY_BEST_CP = 60
CHECK_DEPTH = 9
LEVEL_CP = 60


def openings(engine: SimpleEngine, seed: int) -> Iterator[list[chess.Move]]:
    """Balanced openings without end, no two of which reach the same position."""
    choose = random.Random(seed).choice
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
            verdict = engine.analyse(board, Limit(depth=CHECK_DEPTH), info=INFO_SCORE)
            if abs(verdict["score"].relative.score(mate_score=30_000)) <= LEVEL_CP:
                yield board.move_stack


def _nearly_best(engine: SimpleEngine, board: chess.Board) -> list[chess.Move]:
    lines = engine.analyse(board, Limit(depth=WALK_DEPTH), multipv=LINES, info=INFO_SCORE | INFO_PV)
    scores = {line["pv"][0]: line["score"].relative.score(mate_score=30_000) for line in lines}
    return [move for move, cp in scores.items() if cp >= max(scores.values()) - NEARLY_BEST_CP]


if __name__ == "__main__":
    with SimpleEngine.popen_uci(str(find_stockfish().path)) as stockfish:
        for moves in islice(openings(stockfish, seed=0), int(sys.argv[1])):
            print(*(move.uci() for move in moves), flush=True)
