"""Captures at a leaf, seen through a sparse network that only counts material."""

import numpy as np
import pytest

from engine._native.networks import HEAD, INPUTS, MOVE_ROWS, PLACEMENTS, sparse_evaluator
from engine.rules import Game
from engine.search import Player
from engine.settings import SearchSettings

PAWN = 0.05
WORTH = np.array([1, 3, 3, 5, 9, 0, -1, -3, -3, -5, -9, 0], np.float32)


@pytest.fixture(scope="module")
def counter():
    shapes = {
        "value_table": INPUTS,
        "value_bias": 1,
        "skip": 1,
        "head": HEAD,
        "head_bias": HEAD,
        "output": HEAD,
        "policy_table": INPUTS,
        "policy_bias": 1,
        "move_table": MOVE_ROWS,
    }
    weights = {name: np.zeros(size, np.float32) for name, size in shapes.items()}
    weights["value_table"][:PLACEMENTS] = np.tile(WORTH.repeat(64), 4)
    weights["skip"][0] = PAWN
    return sparse_evaluator(weights)


def pawns_after(counter, fen, move, **settings):
    player = Player(counter, SearchSettings(**settings))
    search = player.search()
    search.begin_with(Game(fen), sims=1, only=[move])
    player.searcher().run([search])
    return round(np.arctanh(search.lines(1)[0].value) / PAWN, 1)


@pytest.mark.parametrize(
    ("fen", "move", "pawns_ahead"),
    [
        # The queen takes a pawn, and is taken.
        ("4k3/8/4p3/3p4/8/8/3Q4/4K3 w - - 0 1", "d2d5", {0: 8, 1: -1, 6: -1}),
        # The rook is lost for a pawn, which is lost in turn.
        ("4k3/8/4p3/8/4P3/8/3R4/4K3 w - - 0 1", "d2d5", {0: 5, 1: 0, 2: 1, 6: 1}),
        # Black does not have to take a defended pawn with the queen.
        ("3qk3/8/8/8/3PP3/8/8/4K3 w - - 0 1", "d4d5", {0: -7, 6: -7}),
    ],
)
def test_a_leaf_is_valued_after_the_captures_that_pay(counter, fen, move, pawns_ahead):
    for settle, expected in pawns_ahead.items():
        assert pawns_after(counter, fen, move, settle=settle) == expected


@pytest.mark.parametrize(("evasions", "expected"), [(0, -5), (1, 4), (30, 4)])
def test_a_check_is_answered_before_its_leaf_is_valued(counter, evasions, expected):
    fork = "q3k3/8/8/3N4/8/8/7P/4K3 w - - 0 1"
    assert pawns_after(counter, fork, "d5c7", evasions=evasions) == expected


@pytest.mark.parametrize(("margin", "expected"), [(0.1, -3), (2, -8)])
def test_a_move_that_is_already_bad_is_settled_no_further(counter, margin, expected):
    # White could have taken the queen, and offers it a rook.
    fen = "4k3/8/8/3q4/4P3/8/8/R4K2 w - - 0 1"
    assert pawns_after(counter, fen, "a1a5", settle_margin=margin) == expected
