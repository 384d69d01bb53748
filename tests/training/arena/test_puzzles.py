import json
from pathlib import Path

import pytest

from delegate.runtime.errors import InputError
from training.arena.puzzles import solve

EPD = """\
6k1/5ppp/8/8/8/8/8/R3K3 w - - bm Ra8#; id "back rank";
6k1/5ppp/8/8/8/8/8/RR2K3 w - - bm Rb8#; id "either rook";
4k3/8/8/3q4/4P3/8/8/4K3 w - - am exd5; id "leave the queen";
"""
HEADER = "PuzzleId,FEN,Moves,Rating,Themes\n"
ROWS = """\
two,3r2k1/p4ppp/8/8/8/8/4RPPP/4R1K1 b - - 0 1,a7a6 e2e8 d8e8 e1e8,600,mateIn2
wrong,4k3/8/8/3q4/4P3/7r/6P1/4K3 b - - 0 1,e8e7 e4d5 e7e8 e1d1,600,quiet
"""


def missed(player, name, content):
    Path(name).write_bytes(content)
    return solve(player(sims=3000), Path(name), 100).missed


def test_epd_takes_any_mate_and_knows_moves_to_avoid(player):
    assert missed(player, "suite.epd", EPD.encode()) == ["leave the queen"]


def test_a_misprint_is_left_out_and_named(player, capsys):
    misprinted = EPD + "4k3/8/8/8/8/8/8/N1N1K3 w - - bm Nb3;\n4k3/8/8/8/8/8/8/R3K3 w - - bm #9;\n"
    assert missed(player, "suite.epd", misprinted.encode()) == ["leave the queen"]
    said = capsys.readouterr().err
    assert "line 4: 'Nb3' could be more than one move" in said and "Left out 1 line" in said


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + ROWS).encode(),
        ROWS.encode(),
        (HEADER + "\n" + ROWS).replace("\n", "\r\n").encode("utf-8-sig"),
        (HEADER + ROWS).replace(",", "\t").encode("utf-16"),
        (HEADER + ROWS).replace(",", ";").encode(),
        ("sep=,\nPuzzles of 1/2/2024,,\n,,\n" + HEADER + ROWS).encode(),
        (ROWS + HEADER).replace(" - ", " \u2013 ").encode(),
    ],
)
def test_a_lichess_puzzle_needs_every_move(player, content):
    assert missed(player, "suite.csv", content) == ["wrong"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("suite.csv", HEADER + ROWS.replace("a7a6", "a7a4"), "line 2.*a7a4"),
        ("suite.csv", HEADER, "holds no puzzle"),
        ("suite.csv", "a,b\n", "line 1.*PuzzleId, FEN, Moves"),
        ("suite.epd", "4k3/8/8/8/4P3/8/8/4K3 w - -\n", "holds no puzzle.*`bm` or `am`"),
        ("suite.epd", "4k3/8/8/8/4P3/8/8/4K3 w - - bm Qh5;\n" * 21, "over 20 misprints"),
    ],
)
def test_a_bad_suite_is_refused_with_its_line(player, name, content, message):
    with pytest.raises(InputError, match=message):
        missed(player, name, content.encode())


def test_the_command_scores_an_outside_engine(delegate):
    Path("suite.epd").write_text(EPD)
    player = "stockfish:2800"
    done = delegate("rate", player, "--depth=4", "--puzzles=suite.epd", "--max-puzzles=2", "--json")
    score = json.loads(done.stdout)
    assert (score["solved"], score["puzzles"], score["interval"]) == (2, 2, [0.3424, 1])
