"""What PGN and EPD have in common. A fault is a `ValueError`, in words for the user."""

from collections.abc import Callable
from typing import NamedTuple

import chess

from engine._native.data import plain_fen, plain_moves


class GameInFile(NamedTuple):
    """A game of standard chess, or a position alone. Moves are legal, and in UCI notation."""

    fen: str
    moves: tuple[str, ...] = ()
    """The main line. An analyst's null move is `0000`."""
    result: str = "*"
    is_position: bool = False
    """Whether it is a line of EPD."""


def plain_dashes(text: str) -> str:
    """A word processor makes a dash of a hyphen that stands between spaces, as in a FEN."""
    return text.replace("\u2013", "-").replace("\u2014", "-")


def checked_fen(fen: str) -> str:
    """The engine reads what is plainly right, and python-chess the rest, or names its fault."""
    return plain_fen(fen) or _checked_board(fen).fen(en_passant="fen")


def checked_moves(fen: str, words: list[str], before_each: Callable[[int], None]) -> list[str]:
    """The same for moves. `before_each` gets the place of each that may be at fault."""
    if (moves := plain_moves(fen, words)) is not None:
        return moves
    board = chess.Board(fen)
    for place, word in enumerate(words):
        before_each(place)
        board.push(legal_move(board, word))
    return [move.uci() for move in board.move_stack]


def _checked_board(fen: str) -> chess.Board:
    fen = plain_dashes(fen)
    try:
        if len(fen.split()) < 4:
            raise ValueError
        board = chess.Board(fen)
    except ValueError:
        raise ValueError(f"{fen[:100]!r} is not a FEN") from None
    if board.has_chess960_castling_rights() or (
        not board.is_valid() and chess.Board(fen, chess960=True).is_valid()
    ):
        raise ValueError(
            "its castling rights do not fit its kings and rooks, and Chess960 is not supported"
        )
    if status := board.status():
        faults = (status.name or "").lower().replace("_", " ").replace("|", ", ")
        raise ValueError(f"{fen} is not a possible position ({faults})")
    return board


_FIGURINES = str.maketrans("♔♕♖♗♘♚♛♜♝♞\u2011\u2013\u00d7", "KQRBNKQRBN--x", "♙♟")


def legal_move(board: chess.Board, word: str) -> chess.Move:
    try:
        move = board.parse_san(word.translate(_FIGURINES).rstrip("!?+#").removesuffix("e.p."))
    except chess.AmbiguousMoveError:
        raise ValueError(f"{word!r} could be more than one move in {board.fen()}") from None
    except chess.IllegalMoveError:
        raise ValueError(f"{word!r} is not legal in {board.fen()}") from None
    except ValueError:
        raise ValueError(f"{word[:40]!r} is not a move in English algebraic notation") from None
    if not move and board.is_check():
        raise ValueError(f"{word!r} passes while in check")
    return move
