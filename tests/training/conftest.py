import pytest

from training.data import order


@pytest.fixture
def small_windows(monkeypatch):
    """An epoch of a few thousand positions then has several."""
    for name, positions in {"BLOCK": 100, "FIRST_WINDOW": 200, "WINDOW": 800}.items():
        monkeypatch.setattr(order, name, positions)
