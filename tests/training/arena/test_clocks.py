import json
import re
import shlex
import sys
from pathlib import Path

import chess.pgn
import pytest
from hypothesis import given
from hypothesis import strategies as st

from delegate.runtime.errors import FormatError
from engine._native.arena import usable_cores
from training.arena.audit import recompute
from training.arena.match import MatchSettings, play_match
from training.arena.play.local import LocalRunner
from training.arena.play.openings import BALANCED, UNBALANCED, shipped_openings
from training.arena.play.time_control import TimeControl
from training.arena.results.pgn import read

PGN = Path("games.pgn")
SLOW_ENGINE = """
import sys, time, chess
for line in sys.stdin:
    words = line.split()
    if words == ["uci"]:
        print("uciok", flush=True)
    elif words == ["isready"]:
        print("readyok", flush=True)
    elif words[0] == "position":
        board = chess.Board(" ".join(words[2:8]))
        for move in words[9:]:
            board.push_uci(move)
    elif words[0] == "go":
        print(line, file=open("go.log", "a"), end="", flush=True)
        time.sleep(float(sys.argv[1]))
        print("bestmove", next(iter(board.legal_moves)), flush=True)
"""


def sleeping(seconds):
    Path("slow.py").write_text(SLOW_ENGINE)
    return "uci:" + shlex.join([sys.executable, "slow.py", str(seconds)])


@pytest.mark.parametrize(
    ("text", "clock"),
    [("10+0.1", (10, 0.1, None)), ("60", (60, 0, None)), ("40/1:30+.5", (90, 0.5, 40))],
)
def test_a_clock_is_read_as_engine_developers_write_it(text, clock):
    assert TimeControl.parse(text) == clock


@pytest.mark.parametrize("text", ["", "0+1", "-1", "1+", "nan", "1e9", "10+0,1", "99999+1"])
def test_what_is_no_clock_is_refused(text):
    with pytest.raises(ValueError, match="seconds"):
        TimeControl.parse(text)


@given(st.integers(1, 10**7), st.integers(0, 10**5), st.none() | st.integers(1, 999))
def test_a_clock_survives_its_tag(base, increment, moves):
    clock = TimeControl(base / 1000, increment / 1000, moves)
    assert TimeControl.parse(str(clock)) == clock


def test_a_loss_on_the_clock_counts(player):
    sides = player(sims=1), player(sleeping(0.2), tc="0.3+0.01", time_margin=0)
    result, _ = play_match(*sides, MatchSettings(pairs=1), PGN)

    assert (result.endings, result.wins, result.counted_pairs) == ({"time_forfeit": 2}, 2, 1)
    assert recompute(PGN).wins == 2
    first = next(game for game in read(PGN) if game.round == (0, 0)).tags
    assert (first["WhiteTimeControl"], first["BlackTimeControl"]) == ("-", "0.3+0.01")
    assert "btime 300 binc 10" in Path("go.log").read_text()


def test_overstepping_a_movetime_is_a_fault_that_says_nothing_of_strength(player):
    sides = player(sims=1), player(sleeping(0.4), movetime=20)
    result, _ = play_match(*sides, MatchSettings(pairs=1), PGN)

    assert (result.endings, result.counted_pairs) == ({"movetime_forfeit": 2}, 0)
    assert result.withheld


def test_timed_games_never_share_a_core(player):
    timed = player(tc="1+0.01")
    (placement,) = LocalRunner(64, 400).candidates(timed, timed, 1000)
    assert placement.threads * placement.width <= usable_cores()


def test_each_move_has_its_score_depth_time_and_nodes(player):
    sides = player(tc="2+0.01", time_margin=60_000), player("stockfish:1500", depth=2)
    play_match(*sides, MatchSettings(pairs=1, max_plies=6), PGN)

    comments = [node.comments[0] for node in chess.pgn.read_game(PGN.open()).mainline()]
    assert comments[:8] == ["book"] * 8 and len(comments) == 14
    for comment in comments[8:]:
        assert re.fullmatch(r"[+-]?(M\d+|\d+\.\d\d)/\d+ \d+\.\d{3}s, n=[1-9]\d*", comment)


def test_an_adjudicated_win_is_audited_against_its_scores(player):
    settings = MatchSettings(pairs=2, adjudicate=True, win_score=200, win_moves=2)
    result, _ = play_match(player(sims=300), player(sims=2), settings, PGN)
    assert result.endings["adjudicated_win"] >= 2
    assert recompute(PGN).endings == result.endings

    PGN.write_text(PGN.read_text().replace("win_score=200", "win_score=90000"))
    with pytest.raises(FormatError, match="do not lead to"):
        recompute(PGN)


def test_a_level_game_is_drawn_early(player):
    rule = {"win_moves": 0, "draw_score": 10_000, "draw_moves": 1, "draw_after": 0}
    settings = MatchSettings(pairs=1, adjudicate=True, **rule)
    result, _ = play_match(player(sims=8), player(sims=4), settings, PGN)
    assert recompute(PGN).endings == result.endings == {"adjudicated_draw": 2}


def test_the_unbalanced_book_shares_no_opening_with_the_other():
    unbalanced = set(shipped_openings(UNBALANCED))
    assert len(unbalanced) == 2000 and not unbalanced & set(shipped_openings(BALANCED))


def test_the_command_says_which_side_a_limit_binds_and_draws_the_test(delegate):
    flags = "--sims 4 --pairs 3 --max-plies 8 --sprt --book unbalanced --plot elo.png --json"
    done = delegate("match", "material", "stockfish:1500", *flags.split())

    assert json.loads(done.stdout)["games"] == 6
    assert "--sims limits only material, not stockfish:1500" in done.stderr
    assert Path("elo.png").read_bytes().startswith(b"\x89PNG")
