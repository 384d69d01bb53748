from datetime import timedelta

import pytest

from engine.rules import Game
from engine.search import Evaluator, Player
from engine.settings import SearchSettings
from engine.uci.go import Go, parse_go


def go(text, white=True, **usual):
    return parse_go(text.split(), white, 30, SearchSettings(**usual))


def clock(left, increment=0, moves=None):
    return timedelta(seconds=left), timedelta(seconds=increment), moves


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", Go(sims=800)),
        ("nodes 50", Go(sims=50)),
        ("nodes -3", Go(sims=1)),
        ("nodes many", Go(sims=800)),
        ("movetime 250", Go(seconds=0.25)),
        ("nodes 50 movetime 250", Go(sims=50, seconds=0.25)),
        ("infinite nodes 5", Go(infinite=True)),
        ("searchmoves e2e4 a7a8q nodes 9", Go(sims=9, only=("e2e4", "a7a8q"))),
        ("wtime 25030 btime 9", Go(clock=clock(25))),
        ("ponder wtime 25030 winc 1000", Go(clock=clock(25, 1), ponder=True)),
        ("wtime 10030 movestogo 5", Go(clock=clock(10, 0, 5))),
        ("wtime -5 movetime 250", Go(seconds=0.25, clock=clock(0))),
    ],
)
def test_limits_are_read(text, expected):
    assert go(text) == expected


def test_black_reads_its_own_clock():
    assert go("wtime 9 winc 9000 btime 25030", white=False).clock == clock(25)


def test_a_bare_go_takes_the_players_movetime():
    assert go("", movetime=40) == Go(seconds=0.04)


def test_the_depth_asked_for_is_the_depth_reported():
    player = Player(Evaluator.random(), SearchSettings(reuse=False))
    search = player.search()
    for depth in range(1, 9):
        search.begin_with(Game(), sims=go(f"depth {depth}").sims)
        player.searcher().run([search])
        assert search.depth == depth
