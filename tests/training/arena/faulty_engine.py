"""A UCI engine that plays its first legal move, or misbehaves as its first argument says.

With a second argument, it misbehaves only if it can create a file of that name: once in all.
"""

import sys
import time
from pathlib import Path

import chess


def its_turn_to_fail():
    try:
        for marker in sys.argv[2:]:
            Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def answer(board):
    if its_turn_to_fail():
        if sys.argv[1] == "crash":
            sys.exit(3)
        if sys.argv[1] == "hang":
            time.sleep(600)
        if sys.argv[1] == "illegal_move":
            return "a1h7"
    return next(iter(board.legal_moves)).uci()


def main():
    for line in sys.stdin:
        command, *words = line.split()
        if command == "uci":
            print('id name Faulty "quoted" \\ engine\nuciok', flush=True)
        elif command == "isready":
            print("readyok", flush=True)
        elif command == "position":
            setup, _, moves = " ".join(words).partition(" moves ")
            board = chess.Board() if setup == "startpos" else chess.Board(setup[len("fen ") :])
            for move in moves.split():
                board.push_uci(move)
        elif command == "go":
            print("bestmove", answer(board), flush=True)


if __name__ == "__main__":
    main()
