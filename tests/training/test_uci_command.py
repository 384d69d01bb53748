import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import chess
import chess.engine
import pytest
from chess.engine import Limit

from training.networks.untrained import untrained
from training.stockfish import find_stockfish

UCI = [sys.executable, "-m", "delegate", "uci"]


def piped(script, *arguments):
    """What the engine says to a whole script, given at once."""
    script = script if isinstance(script, bytes) else script.encode()
    command = [*UCI, *(arguments or ["material"])]
    done = subprocess.run(command, input=script, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode().splitlines()


def best_moves(lines):
    return [line.split()[1] for line in lines if line.startswith("bestmove")]


@pytest.fixture(scope="module")
def gui():
    with chess.engine.SimpleEngine.popen_uci([*UCI, "material"], timeout=120) as engine:
        yield engine


@pytest.fixture
def talk():
    """Send lines to a live engine, and get what it says up to a line with the given start."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*UCI, "material"], text=True, **pipes) as engine:

        def exchange(text, until):
            print(text, file=engine.stdin, flush=True)
            lines = []
            for line in engine.stdout:
                lines.append(line.strip())
                if line.startswith(until):
                    return lines
            raise AssertionError(f"the engine ended after {lines}")

        yield exchange


def test_it_plays_a_game_on_the_clock(gui):
    board = chess.Board()
    clocks = Limit(white_clock=0.1, black_clock=0.1, white_inc=0.001, black_inc=0.001)
    while not board.is_game_over(claim_draw=True) and board.ply() < 120:
        move = gui.play(board, clocks).move
        assert move in board.legal_moves
        board.push(move)


def test_info_has_nodes_score_and_pv_for_each_line(gui):
    board = chess.Board("rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 3")
    best, second = gui.analyse(board, Limit(nodes=3000), multipv=2)
    assert (best["nodes"], best["pv"][0].uci()) == (3000, "f3h4")
    assert 700 < best["score"].white().score() < 1100
    assert second["pv"][0] != best["pv"][0]


def test_a_mate_is_reported_as_one(gui):
    info = gui.analyse(chess.Board("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"), Limit(time=60))
    assert info["score"].white().mate() == 2


def test_searchmoves_are_kept_to(gui):
    only = [chess.Move.from_uci("h2h3")]
    assert gui.play(chess.Board(), Limit(depth=3), root_moves=only).move == only[0]


@pytest.mark.parametrize("position", ["startpos", "fen 6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"])
def test_an_infinite_search_answers_isready_and_ends_only_on_stop(talk, position):
    before = talk(f"position {position}\ngo infinite", until="info")
    before += talk("isready", until="readyok")
    before += talk("setoption name MultiPV value 2\nisready", until="readyok")
    assert not best_moves(before)
    assert len(best_moves(talk("stop", until="bestmove"))) == 1


def test_stop_ends_a_long_search(talk):
    talk("go movetime 100000000\nisready", until="readyok")
    assert best_moves(talk("stop", until="bestmove"))[0] in map(str, chess.Board().legal_moves)


def test_pondering_waits_for_the_hit(talk):
    script = "setoption name Ponder value true\ngo ponder nodes 2000\nisready"
    assert not best_moves(talk(script, until="readyok") + talk("isready", until="readyok"))
    *_, info, answer = talk("ponderhit", until="bestmove")
    assert " nodes 2000 " in info
    assert answer.split()[::2] == ["bestmove", "ponder"]


def test_perft_ends_as_stockfishs_does():
    lines = piped("position startpos moves e2e4\ngo perft 3\nquit\n")
    assert lines[-2:] == ["", "Nodes searched: 13160"]
    assert sum(int(line.split(": ")[1]) for line in lines[:-2]) == 13160


def test_a_piped_script_is_answered_in_order_and_repeatably():
    search = "ucinewgame\r\nposition startpos moves d2d4\r\ngo nodes 5000\r\n"
    lines = piped(f"\ufeffisready\r\n{search}{search}go infinite")
    finals = [line.split(" pv ")[1] for line in lines if " nodes 5000 " in line]
    assert (lines[0], len(best_moves(lines))) == ("readyok", 3)
    assert finals == [finals[0]] * 2


def test_flags_and_options_set_the_search():
    script = "uci\ngo\nsetoption name sims value 77\ngo\nsetoption name Sims value 0\ngo\n"
    lines = piped(script, "material", "--sims", "33")
    assert "option name Sims type spin default 33 min 1 max 1000000000" in lines
    last = [line for line, after in pairwise(lines) if after.startswith("bestmove")]
    nodes = [line.split(" nodes ")[1].split()[0] for line in last]
    assert nodes == ["33", "77", "77"]
    assert any(line.startswith("info string setoption Sims:") for line in lines)


def test_a_refused_position_is_named_and_no_move_is_played_in_an_older_one():
    lines = piped("position startpos moves e2e5\ngo\nposition fen 8/8 w\nposition startpos\ngo\n")
    said = [line for line in lines if line.startswith("info string")]
    assert '"e2e5" is not a legal move' in said[0]
    assert '"8/8 w" is not a position' in said[2]
    assert best_moves(lines)[0] == "0000" != best_moves(lines)[1]


def test_a_finished_game_gets_a_null_move():
    lines = piped("position startpos moves f2f3 e7e5 g2g4 d8h4\ngo movetime 50\n")
    assert lines == ["info depth 0 score mate 0", "bestmove (none)"]


def test_junk_does_not_stop_it():
    dice = random.Random(0)
    vocabulary = (
        "uci position fen startpos moves e2e4 e7e5 go nodes perft depth searchmoves ponder stop "
        "infinite ponderhit setoption name value Hash Fpu Noise Movetime -1 0 1 2 nan 1e99 ² \x00"
    )
    words = vocabulary.split()
    lines = [" ".join(dice.choices(words, k=dice.randrange(7))).encode() for _ in range(1500)]
    lines += [dice.randbytes(200), b"x" * 3_000_000, b"go nodes " + b"9" * 5000]
    said = piped(b"\n".join([*lines, b"position startpos", b"go perft 1", b"go nodes 9"]))
    assert "Nodes searched: 20" in said
    assert best_moves(said)[-1] in map(str, chess.Board().legal_moves)


@pytest.mark.parametrize("network", ["sparse-32", "resnet-1x8"])
def test_a_checkpoint_plays_without_torch(tmp_path, network):
    path = tmp_path / "net.safetensors"
    path.write_bytes(untrained(network, seed=0).to_bytes())
    command = [sys.executable, "-X", "importtime", *UCI[1:], str(path)]
    done = subprocess.run(command, input="uci\ngo nodes 50\n", capture_output=True, text=True)
    assert f"id name delegate {network}" in done.stdout
    assert best_moves(done.stdout.splitlines())[0] in map(str, chess.Board().legal_moves)
    assert "torch" not in {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.parametrize(("player", "cause"), [("stockfish:1800", "outside"), ("no", "no player")])
def test_a_player_that_it_cannot_run_is_refused(player, cause):
    done = subprocess.run([*UCI, player], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_limit_or_move_that_is_left_out_is_named():
    lines = piped("go nodes 1e5 searchmoves e2e5 a2a3\ngo nodes 5 searchmoves e2e4\n")
    assert [line for line in lines if line.startswith("info string")] == [
        "info string go: nodes needs a whole number, and is left out.",
        "info string go: e2e5 is not a legal move, and is left out.",
    ]
    assert best_moves(lines) == ["a2a3", "e2e4"]


BACK_RANK = "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"
ENDINGS = {
    "won": BACK_RANK,
    "lost": "r5k1/6pp/7N/8/2Q5/8/8/6K1 b - - 0 1",
    "mated": "R5k1/5ppp/8/8/8/8/8/4K3 b - - 0 1",
    "stalemated": "7k/5Q2/8/8/8/8/8/K7 b - - 0 1",
    "open": chess.STARTING_FEN,
}


@pytest.fixture(scope="module")
def stockfish():
    with chess.engine.SimpleEngine.popen_uci(find_stockfish(None).path) as engine:
        yield engine


@pytest.mark.parametrize("fen", ENDINGS.values(), ids=ENDINGS)
@pytest.mark.parametrize("lines", [1, 3])
@pytest.mark.parametrize("limit", [Limit(depth=11), Limit(nodes=30_000)], ids=["depth", "nodes"])
def test_analysis_has_the_fields_and_the_mates_of_stockfishs(gui, stockfish, fen, lines, limit):
    def analysis(engine):
        found = engine.analyse(
            chess.Board(fen), limit, multipv=lines, options={"UCI_ShowWDL": True}
        )
        asides = {"string", "lowerbound", "upperbound"}
        return [
            (info.keys() - asides, info["score"].relative.mate(), limit.depth and info["depth"])
            for info in found
        ]

    assert analysis(gui) == analysis(stockfish)


def test_each_depth_is_reported_once_on_the_way():
    depths = [line.split()[2] for line in piped("go depth 7\n") if line.startswith("info")]
    assert depths == list("1234567")


def test_lines_come_in_the_order_of_their_scores_with_chances_that_add_up(gui):
    board = chess.Board("rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 3")
    found = gui.analyse(board, Limit(nodes=9000), multipv=5, options={"UCI_ShowWDL": True})
    scores = [info["score"].relative for info in found]
    assert scores == sorted(scores, reverse=True)
    assert {info["wdl"].relative.total() for info in found} == {1000}
    assert found[0]["wdl"].relative.wins > 950 > found[1]["wdl"].relative.wins


def test_a_gui_starts_it_without_arguments_and_with_lichess_bots_settings():
    stock = {
        "Move Overhead": 100,
        "Threads": 4,
        "Hash": 512,
        "SyzygyPath": "./syzygy/",
        "UCI_ShowWDL": True,
    }
    program = Path(sys.executable).with_name("delegate-uci")
    with chess.engine.SimpleEngine.popen_uci(program, timeout=120) as engine:
        engine.configure(stock)
        assert engine.id["name"].startswith("delegate twin-")
        assert engine.analyse(chess.Board(), Limit(nodes=5000))["nodes"] == 5000


def test_an_option_changes_the_player_and_a_bad_one_keeps_it():
    script = "setoption name Player value default\nsetoption name Player value nobody\nuci\n"
    lines = piped(script)
    assert "'nobody' is no player" in lines[0]
    assert lines[1].startswith("id name delegate twin-")


def test_clearing_the_hash_forgets_the_tree():
    script = "go nodes 900\nsetoption name Clear Hash\ngo nodes 900\ngo nodes 900\n"
    finals = [line for line in piped(script, "material", "--tree-mb", "2") if " nodes 900 " in line]
    first, cleared, kept = (int(line.split(" hashfull ")[1].split()[0]) for line in finals)
    assert first == cleared < kept


def test_it_says_that_tablebases_are_not_used(tmp_path):
    (tmp_path / "KRvK.rtbw").touch()
    assert "not used" in piped(f"setoption name SyzygyPath value {tmp_path}\n")[0]


def test_every_line_gets_a_score_however_small_the_limit():
    lines = piped("setoption name MultiPV value 500\ngo nodes 1\n")
    assert len({line.split(" pv ")[1] for line in lines[:-1]}) == 20


def test_searchmoves_without_a_legal_move_gives_no_other():
    assert best_moves(piped("go nodes 9 searchmoves e2e5\n")) == ["0000"]
