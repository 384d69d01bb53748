import contextlib
import random

import chess
import chess.pgn
import pytest

from delegate.runtime.errors import InputError
from training.data import pgn
from training.data.epd import EpdLine
from training.data.games import read_games

GAME = '[Event "Café"]\n[Result "1-0"]\n\n1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. O-O 1-0\n'
MOVES = ("e2e4", "e7e5", "g1f3", "b8c6", "f1c4", "f8c5", "e1g1")
MATE = "6k1/5ppp/8/8/8/8/8/R3K3 w Q -"


@pytest.fixture
def read(tmp_path):
    def read(content, name="games.pgn", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_games(tmp_path / name, **options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        GAME.encode("utf-8-sig"),
        GAME.encode("utf-16"),
        GAME.encode("latin-1"),
        GAME.replace("\n", "\r\n"),
        GAME.replace("\n", "\r"),
        GAME.replace("\n", "\n\n\n").replace(" 3.", "\n\n3."),
        GAME.replace("\n", " "),
        GAME.replace(". ", ".").replace("O-O", "0-0"),
        GAME.replace("Nf3", "♘f3!? $1 +-"),
        GAME.replace("e5", 'e5 {a\n\n[Event "b"]\n(} (1... c5 (1... e6 1-0) {)}) ; Nf6\n%x\n'),
        GAME.replace(" 1-0", ""),
        "e2e4 e7e5 g1f3 b8c6 f1c4 f8c5 e1g1 1-0",
    ],
)
def test_a_game_reads_alike_however_it_was_saved(read, content):
    assert [(game.moves, game.result) for game in read(content)] == [(MOVES, "1-0")]


def test_joined_files_need_no_blank_line(read):
    games = read(GAME + "\ufeff" + GAME.replace(" 1-0", "") + GAME)
    assert [game.moves for game in games] == [MOVES] * 3


def test_null_moves_and_games_without_moves_are_kept(read):
    games = read('[Event "a"]\n\n*\n\n1. e4 -- 2. d4 Z0 3. c4 0000 *')
    assert [game.moves for game in games] == [(), ("e2e4", "0000", "d2d4", "0000", "c2c4", "0000")]


def test_random_games_agree_with_python_chess(read):
    rng, boards = random.Random(0), [chess.Board() for _ in range(15)]
    for board in boards:
        while not board.is_game_over() and board.ply() < 250:
            board.push(rng.choice(list(board.legal_moves)))
    games = read("\n\n".join(str(chess.pgn.Game.from_board(board)) for board in boards))
    assert [(game.moves, game.result) for game in games] == [
        (tuple(move.uci() for move in board.move_stack), board.result()) for board in boards
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GAME + GAME.replace("Bc4", "Bc5"), r"line 8 \(game 2\): 'Bc5' is not legal"),
        (GAME.replace("Nf3", "Sf3"), "'Sf3' is not a move"),
        ('[Variant "Crazyhouse"]\n' + GAME, "variant Crazyhouse"),
        ('[FEN "nbbrknrq/8/8/8/8/8/8/NBBRKNRQ w KQkq - 0 1"]\n*', "Chess960"),
        ('[FEN "8/8/8/8/8/8/8/K7 w - - 0 1"]\n*', "not a possible position"),
        (GAME.replace("e5", "e5 {oops"), "brackets do not match"),
        (GAME.replace("e5", "e5 (1... c5"), "brackets do not match"),
        ("1. e4 f5 2. Qh5+ -- *", "passes while in check"),
        ("\n", "holds no games"),
        (GAME.encode("utf-16-le"), "not UTF-8"),
        pytest.param("e4 " * 400_000, "Break it up", id="a-long-line"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=rf"games\.pgn.*{message}"):
        read(content)


def test_bad_games_can_be_skipped(read):
    bad = []
    games = read(GAME.replace("e5", "e4") + GAME, on_bad=bad.append)
    assert ([game.moves for game in games], len(bad)) == ([MOVES], 1)


def test_epd_takes_counters_operations_and_comments(read):
    first, second, third = read(
        f'# mates\n{MATE} bm Ra8# O-O-O; am Ra2; id "a; b"; hmvc 7;\n\n{MATE} 3 9 ;D1 20\n{MATE}',
        "suite.EPD",
    )
    assert [first.fen, second.fen, third.fen] == [f"{MATE} {n}" for n in ("7 1", "3 9", "0 1")]


@pytest.mark.parametrize(
    "operations", ["bm #3; ep; 00:00;", "bm Qh5; hmvc x;", "; am Ra2 + ? ; c1 diff=10", "id a\0\n"]
)
def test_an_operation_that_is_not_needed_is_not_read(read, operations):
    assert [game.fen for game in read(f"{MATE} {operations}", "a.epd")] == [f"{MATE} 0 1"]


@pytest.mark.parametrize(
    ("operations", "expected"),
    [
        ('bm Ra8# O-O-O; am Ra2; id "a; b"; hmvc 7;', ("a; b", ("a1a8", "e1c1"), ("a1a2",))),
        ("; bm Ra8 + ; id BK 01", ("BK 01", ("a1a8",), ())),
        ("0 1 bm Ra8+ dm 1", ("line 1", ("a1a8",), ())),
        ('c0 "id x; bm Ra3"; am Ra1-a2 ?; pv Qh5;', ("line 1", (), ("a1a2",))),
        ("bm #1; 00:00;", ("line 1", (), ())),
    ],
)
def test_a_solution_is_read_as_suites_write_it(operations, expected):
    name, _, best, avoid = EpdLine("line 1", f"{MATE} {operations}").solution()
    assert (name, best, avoid) == expected


def test_moves_past_those_that_are_needed_are_not_read(read):
    assert read(GAME.replace("Bc4", "Bc5"), plies=4)[0].moves == MOVES[:4]


def test_pieces_of_a_file_hold_the_same_games():
    rng = random.Random(0)
    forms = [
        GAME,
        GAME.replace(" 1-0", ""),
        GAME.replace("e5", 'e5 {1-0\n[%clk 0:01:00]\n[Event "b"]\n}\n'),
        GAME.replace("\n", "\n\n"),
    ]
    lines = list(enumerate("".join(rng.choices(forms, k=60)).split("\n"), 1))
    apart = [
        list(pgn.entries(enumerate(text.split("\n"), first))) for first, text in pgn.pieces(lines)
    ]
    assert [game.words for [game] in apart] == [game.words for game in pgn.entries(lines)]


def test_a_word_processors_dash_is_a_hyphen(read):
    assert read(MATE.replace("-", "\u2013"), "a.epd")[0].fen == f"{MATE} 0 1"


@pytest.mark.parametrize("line", ["hello", "a b c d"])
def test_a_bad_epd_line_is_named(read, line):
    with pytest.raises(InputError, match=r"suite\.epd, line 2"):
        read(f"{MATE}\n{line}\n", "suite.epd")


@pytest.mark.parametrize(("text", "name"), [(GAME, "a.pgn"), (f'{MATE} bm Ra8; id "a";', "a.epd")])
def test_mangled_files_give_legal_games_or_a_message(read, text, name):
    rng = random.Random(1)
    for _ in range(300):
        letters = list(text)
        for _ in range(3):
            letters[rng.randrange(len(letters))] = rng.choice('{}()[]";$.-/ \n018aKé')
        with contextlib.suppress(InputError):
            for game in read("".join(letters), name):
                board = chess.Board(game.fen)
                for move in game.moves:
                    board.push_uci(move)
                assert board.is_valid()
