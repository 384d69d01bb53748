import random
from collections import Counter

import chess
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delegate.runtime.errors import FenError, IllegalMoveError
from engine.rules import Game

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
STARTS = [
    chess.STARTING_FEN,
    KIWIPETE,
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1",
    "k7/8/1K6/8/8/8/8/2Q5 w - - 70 90",
    "k7/p7/P7/8/8/7p/7P/7K w - - 0 1",
    "B6b/8/8/8/2K5/5k2/8/b6B b - - 0 1",
    "4k3/8/3n4/8/8/2B5/8/4K3 b - - 0 1",
]


def ending_of(board):
    endings = {
        "checkmate": board.is_checkmate,
        "stalemate": board.is_stalemate,
        "insufficient_material": board.is_insufficient_material,
        "fifty_moves": board.is_fifty_moves,
        "repetition": board.is_repetition,
    }
    return next((name for name, holds in endings.items() if holds()), None)


@pytest.mark.parametrize("games", [90, pytest.param(3000, marks=pytest.mark.soak)])
def test_random_games_agree_with_python_chess(games):
    endings = Counter()
    for seed in range(games):
        dice, fen = random.Random(seed), STARTS[seed % len(STARTS)]
        game, board = Game(fen), chess.Board(fen)
        for _ in range(200):
            legal = sorted(move.uci() for move in board.legal_moves)
            assert sorted(game.legal_moves()) == legal
            assert (game.fen, game.ending) == (board.fen(), ending_of(board))
            if game.ending:
                break
            move = dice.choice(legal)
            game.play(move)
            board.push_uci(move)
        endings[game.ending] += 1
    assert len(endings.keys() - {None}) == 5, f"some ending was never reached: {endings}"


@pytest.mark.parametrize(
    ("fen", "counts"), [(None, [1, 20, 400, 8902, 197281, 4865609]), (KIWIPETE, [1, 48, 2039])]
)
def test_perft_gives_the_published_counts(fen, counts):
    assert [Game(fen).perft(depth) for depth in range(len(counts))] == counts


def test_the_third_occurrence_ends_the_game_and_not_the_chance_of_it():
    shuffle = ["g1f3", "g8f6", "f3g1", "f6g8"] * 2
    assert Game(moves=shuffle[:-1]).ending is None
    assert Game(moves=shuffle).ending == "repetition"


@pytest.mark.parametrize(
    ("fen", "first", "ending"),
    [
        ("4k3/8/8/8/8/8/4P3/4K3 w - - 0 1", ["e2e4"], "repetition"),
        ("4k3/8/8/8/3p4/8/4P3/4K3 w - - 0 1", ["e2e4"], None),
        ("4k3/8/8/8/8/8/8/4K2R b K - 0 1", [], None),
    ],
    ids=["idle double push", "en passant lapses", "castling right lapses"],
)
def test_positions_differ_by_the_rights_that_could_be_used(fen, first, ending):
    assert Game(fen, first + ["e8d8", "e1d1", "d8e8", "d1e1"] * 2).ending == ending


def test_mate_on_the_fiftieth_move_stands():
    fen = "6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80"
    assert Game(fen, ["a1a8"]).ending == "checkmate"
    assert Game(fen, ["a1a7"]).ending == "fifty_moves"


@pytest.mark.parametrize(
    ("fen", "cause"),
    [
        ("", "side to move"),
        ("not a fen", "board"),
        ("8/8/8/8/8/8/8/8 w - - 0 1", "empty board"),
        ("4k3/8/8/8/8/8/8/4RK2 w - - 0 1", "opposite check"),
        ("4k3/8/8/8/8/8/8/4K3 w KQ - 0 1", "castling"),
        ("4k3/8/8/3pP3/8/5n2/8/4K3 w - d6 0 2", "impossible check"),
        ("P3k3/8/8/8/8/8/8/4K3 w - - 0 1", "backrank"),
        ("\ud800 w", "board"),
    ],
)
def test_a_bad_fen_is_refused_with_its_cause(fen, cause):
    with pytest.raises(FenError, match=cause):
        Game(fen)


@pytest.mark.parametrize("move", ["e2e5", "e7e5", "e2e4q", "0000", "Nf3", "", "Q@e4", "é2é4"])
def test_an_illegal_move_is_refused_and_changes_nothing(move):
    game = Game()
    with pytest.raises(IllegalMoveError, match="not a legal move"):
        game.play(move)
    assert (game.fen, game.moves) == (chess.STARTING_FEN, [])


@settings(max_examples=300)
@given(
    st.integers(0, len(KIWIPETE)), st.integers(0, 3), st.text("KQRPkqrp18/ -wbe369~[]+", max_size=3)
)
def test_a_damaged_fen_is_refused_or_playable(place, cut, patch):
    try:
        game = Game(KIWIPETE[:place] + patch + KIWIPETE[place + cut :])
    except FenError:
        return
    assert sorted(game.legal_moves()) == sorted(m.uci() for m in chess.Board(game.fen).legal_moves)
