import random
from dataclasses import replace

import chess
import numpy as np
import pytest

from engine.rules import Game
from training.networks.untrained import untrained

STARTS = [
    chess.STARTING_FEN,
    "r3k2r/pppq1ppp/2n2n2/3pp3/3PP3/2N2N2/PPPQ1PPP/R3K2R w KQkq - 0 1",
    "1n2k1n1/P1P4P/8/8/8/8/p1p4p/1N2K1N1 b - - 0 1",
    "4k3/p1p1p1p1/8/1P1P1P1P/p1p1p1p1/8/1P1P1P1P/4K3 w - - 0 1",
    "8/8/3k4/8/8/2R1K3/8/r7 w - - 95 80",
]


@pytest.fixture(scope="session")
def positions():
    """(python-chess's board, the engine's game) along seeded random games."""
    choose, pairs = random.Random(1).choice, []
    for start, plies in [(start, plies) for start in STARTS for plies in (8, 8, 8, 20, 120)]:
        board = chess.Board(start)
        while board.ply() < chess.Board(start).ply() + plies and not board.is_game_over():
            pairs.append(
                (board.copy(stack=False), Game(start, [m.uci() for m in board.move_stack]))
            )
            board.push(choose(sorted(board.legal_moves, key=chess.Move.uci)))
    return pairs


@pytest.fixture(scope="session")
def perturbed():
    """Makes a network in which, as after training, no tensor is constant."""

    def make(network):
        checkpoint, noise = untrained(network), np.random.default_rng(1)
        weights = {
            name: x + 0.04 * noise.standard_normal(x.shape, np.float32)
            for name, x in checkpoint.weights.items()
        }
        return replace(checkpoint, weights=weights)

    return make
