"""The files that people and agents write."""

from pathlib import Path

import chess
import pytest

from delegate.harness.config import load_config
from delegate.harness.terms.brief import load_brief
from delegate.harness.terms.summary import SECTIONS, read_summary
from delegate.research.checkout import Checkout
from delegate.research.design.theory import load_theory
from delegate.research.forecasting.forecast import forecast
from delegate.research.planning.draft import load_draft
from delegate.runtime.git import Git
from engine.rules import Game
from training.arena.play.openings import load_book
from training.arena.puzzles import read_puzzles
from training.data.games import read_games

from project import summary, write

ROOT = Path(__file__).parents[2]
STUDY, THEORY = "studies/more-search/study.toml", "program/theories/more-search.md"

BRIEF = """---
model: provider/model
limits: {cost: 5, resumes: 2}
checks: [pytest tests]
scope:
  - engine/src
after: other
study: first
review: true
metric:
  run: python bench.py
  key: speed.per_second
  better: higher
  by: 5%
  repeats: 10
---
# Make it faster
"""
CONFIG = """model = "provider/model"
setup = ["uv sync --locked"]
checks = ["make check"]
protected = ["training/arena"]
max_file_mb = 10
store = "big"
sandbox = "auto"
[limits]
resumes = 5
cost = 20.0
"""
PGN = """[Event "One"]
[Result "1-0"]

1. e4 e5 2. Nf3 {good} Nc6 (2... d6 3. d4) 3. Bc4 $1 Bc5 4. O-O -- 1-0

[FEN "6k1/1P3ppp/8/3pP3/8/8/8/R3K3 w Q d6 0 30"]

30. exd6 h6 31. b8=Q+ Kh7 32. O-O-O *
"""
EPD = """6k1/5ppp/8/8/8/8/8/R3K3 w Q - bm Ra8#; id "back rank"; hmvc 7; fmvn 30;
4k3/8/8/3qP3/8/8/8/4K3 w - - 3 9 am e6;
"""
CSV = """PuzzleId,FEN,Moves,Rating
two,3r2k1/p4ppp/8/8/8/8/4RPPP/4R1K1 b - - 0 1,a7a6 e2e8 d8e8 e1e8,600
"""


@pytest.fixture
def saved(tmp_path):
    def saved(name, text):
        write(tmp_path, {name: text})
        return tmp_path / name

    return saved


def test_a_brief(fuzz_file, saved):
    path = saved("job.md", BRIEF)
    fuzz_file(path, lambda: load_brief(path), 300)


def test_a_config(fuzz_file, saved, tmp_path):
    fuzz_file(saved("delegate.toml", CONFIG), lambda: load_config(tmp_path), 300)


def test_a_summary_is_whole_or_has_a_problem(fuzz_file, saved, tmp_path):
    def read():
        found = read_summary(tmp_path)
        assert found.problems or (found.status and tuple(found.sections) == SECTIONS)

    fuzz_file(saved("SUMMARY.md", summary(result="```sh\n## Verified\n```\n- <b>a</b>")), read, 200)


def test_a_theory(fuzz_file, saved, tmp_path):
    path = saved(THEORY, (ROOT / THEORY).read_text())
    fuzz_file(path, lambda: load_theory(tmp_path, path.stem), 300)


def test_a_study(fuzz_file, saved, tmp_path):
    saved(THEORY, (ROOT / THEORY).read_text())
    Git(tmp_path)("init", "--quiet")
    path, checkout = saved(STUDY, (ROOT / STUDY).read_text()), Checkout.around(tmp_path)
    fuzz_file(path, lambda: forecast(load_draft(checkout, path.parent.name), None), 200)


@pytest.mark.parametrize(("name", "text"), [("a.pgn", PGN), ("a.epd", EPD)], ids=["pgn", "epd"])
def test_games_are_legal_and_the_engine_takes_them(fuzz_file, saved, name, text):
    def read():
        for game in read_games(path):
            board = chess.Board(game.fen)
            for move in game.moves:
                board.push_uci(move)
            assert board.is_valid()
        load_book(path, 16, 0)

    path = saved(name, text)
    fuzz_file(path, read, 200)


@pytest.mark.parametrize(("name", "text"), [("a.csv", CSV), ("a.epd", EPD)], ids=["csv", "epd"])
def test_a_puzzles_answers_are_legal(fuzz_file, saved, name, text):
    def read():
        for question in (each for puzzle in read_puzzles(path) for each in puzzle.questions):
            for move in question.best:
                Game(question.game.fen, [move])

    path = saved(name, text)
    fuzz_file(path, read, 200)
