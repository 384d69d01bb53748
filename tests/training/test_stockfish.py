import hashlib

import pytest

from delegate.runtime.errors import SetupError
from training.stockfish import find_stockfish


def test_version_hash_and_ranges_come_from_the_program():
    stockfish = find_stockfish()
    assert stockfish.name == f"Stockfish {stockfish.version}"
    assert stockfish.sha256 == hashlib.sha256(stockfish.path.read_bytes()).hexdigest()
    assert stockfish.range_of("UCI_Elo") in [(1350, 2850), (1320, 3190)]
    with pytest.raises(SetupError, match="no option Ponder"):
        stockfish.range_of("Ponder")


def test_the_setting_beats_the_environment_and_neither_falls_back(monkeypatch):
    real = find_stockfish().path
    monkeypatch.setenv("DELEGATE_STOCKFISH", "/no/such/stockfish")
    assert find_stockfish(str(real)).path == real
    with pytest.raises(SetupError, match="/no/such/stockfish is not a program"):
        find_stockfish()


def test_a_program_that_is_no_engine_is_refused():
    with pytest.raises(SetupError, match="Is it a UCI engine"):
        find_stockfish("true")
