import gzip
import json
import random

import chess
import numpy as np
import pytest

from delegate.runtime.errors import FormatError
from training.data.importing import import_files
from training.data.settings import ImportSettings

CASTLES = "r3k2r/8/8/8/8/8/8/R3K2R b KQkq -"


def row(fen, *analyses):
    evals = [{"pvs": pvs, "knodes": 9, "depth": depth} for depth, pvs in analyses]
    return json.dumps({"fen": fen, "evals": evals}) + "\n"


def rows(count):
    rng, board = random.Random(0), chess.Board()
    for _ in range(count):
        board = chess.Board() if board.is_game_over() else board
        move = rng.choice(list(board.legal_moves))
        yield row(board.epd(), (20, [{"cp": rng.randint(-99, 99), "line": move.uci()}]))
        board.push(move)


@pytest.fixture
def imported(tmp_path):
    def imported(text, name="data", **settings):
        path = tmp_path / "evals.jsonl.gz"
        path.write_bytes(gzip.compress(text.encode(), mtime=0))
        return import_files([path], str(tmp_path / name), ImportSettings(**settings))

    return imported


def test_the_deepest_analysis_is_taken_from_the_movers_side(imported, everything, oracle):
    deep = [
        {"mate": -3, "line": "e8h8 e1a1"},
        {"cp": -40, "line": "e8a8"},
        {"cp": 7, "line": "a8a1"},
    ]
    shallow = [{"cp": -900, "line": move} for move in ("h8h1", "a8a1", "a8b8", "a8c8")]
    dataset = imported(row(CASTLES, (22, shallow), (30, deep)))
    batch = everything(dataset)
    assert batch["scores"][0].tolist() == [29_700, 40, -7, -np.inf, -np.inf]
    moves = map(chess.Move.from_uci, ("e8g8", "e8c8", "a8a1"))
    assert batch["moves"][0, :3].tolist() == list(map(oracle.index, moves))
    assert (dataset.has_scores, dataset.has_results) == (True, False)


def test_what_users_set_up_wrongly_is_left_out_and_counted(imported, capsys):
    line = [{"cp": 0, "line": "e8e7"}]
    unusable = [
        row("qqqqkqqq/qqqqqqqq/8/8/8/8/8/4K3 b - -", (20, line)),
        row("rk5r/8/8/8/8/8/8/RK5R b KQkq -", (20, line)),
        row(CASTLES, (20, [{"cp": 0, "line": "e8e5"}])),
        row(CASTLES),
    ]
    assert imported("".join([*unusable, "\n", row(CASTLES, (20, line))])).positions == 1
    assert "Left out 4 rows" in capsys.readouterr().err


@pytest.mark.parametrize("bad", ['{"fen": "8/8', '{"fen": "x", "moves": 3}', "[]"])
def test_a_row_of_another_kind_is_named(imported, bad):
    with pytest.raises(FormatError, match=r"evals\.jsonl\.gz, line 5: not a row"):
        imported("".join(rows(3)) + f"\n{bad}\n")


def test_an_import_continues_where_it_stopped(imported, everything):
    text = "".join(rows(1500))
    assert imported(text, max_positions=700).positions == 700
    scores = [everything(imported(text, name))["scores"][:, 0] for name in ("data", "whole")]
    assert len(scores[0]) == 1500
    assert sorted(scores[0]) == sorted(scores[1])


def test_the_command_reads_a_pipe(data_command):
    done = data_command("import", "-", "--out", "data", "--json", input="".join(rows(60)))
    assert json.loads(done.stdout)["positions"] == 60
