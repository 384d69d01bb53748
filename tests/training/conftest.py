import chess
import numpy as np
import pytest

from training.data import order


@pytest.fixture
def small_windows(monkeypatch):
    """An epoch of a few thousand positions then has several."""
    for name, positions in {"BLOCK": 100, "FIRST_WINDOW": 200, "WINDOW": 800}.items():
        monkeypatch.setattr(order, name, positions)


class Oracle:
    """The 19-plane, 4,672-move layout, from python-chess and without the engine."""

    DIRECTIONS = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))
    JUMPS = ((2, 1), (1, 2), (-1, 2), (-2, 1), (-2, -1), (-1, -2), (1, -2), (2, -1))

    def planes(self, board):
        planes = np.zeros((19, 64), np.float32)
        for square, piece in board.piece_map().items():
            planes[piece.piece_type - 1 + 6 * (piece.color == chess.BLACK), square] = 1
        planes[12] = board.turn == chess.WHITE
        for plane, right in enumerate("KQkq", 13):
            planes[plane] = right in board.castling_xfen()
        if board.ep_square is not None:
            planes[17, board.ep_square] = 1
        planes[18] = min(board.halfmove_clock, 100) / 100
        return planes.reshape(19, 8, 8)

    def index(self, move):
        step = np.subtract(divmod(move.to_square, 8), divmod(move.from_square, 8))
        if move.promotion not in (None, chess.QUEEN):
            plane = 64 + 3 * (move.promotion - chess.KNIGHT) + step[1] + 1
        elif tuple(step) in self.JUMPS:
            plane = 56 + self.JUMPS.index(tuple(step))
        else:
            plane = 7 * self.DIRECTIONS.index(tuple(np.sign(step))) + max(abs(step)) - 1
        return int(64 * plane + move.from_square)


@pytest.fixture(scope="session")
def oracle():
    return Oracle()
