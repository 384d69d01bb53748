import pytest

from training.data.synthetic import synthesize
from training.networks.untrained import untrained
from training.selfplay.loop import selfplay
from training.selfplay.settings import SelfplaySettings

TINY = {
    "rounds": 2,
    "games": 6,
    "sims": 16,
    "max_plies": 30,
    "epochs": 1,
    "gate_games": 4,
    "rating_games": 0,
    "threads": 1,
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("training.trainer.reports.write_plot", lambda *_: None)


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    def save(name="sparse-32", seed=0):
        path = tmp_path_factory.mktemp("network") / "first.safetensors"
        path.write_bytes(untrained(name, seed).to_bytes())
        return str(path)

    return save


@pytest.fixture(scope="session")
def first(network):
    return network()


@pytest.fixture(scope="session")
def teacher(tmp_path_factory):
    return synthesize(str(tmp_path_factory.mktemp("teacher")), 3000)


@pytest.fixture
def tiny():
    return lambda **changes: SelfplaySettings(**TINY | changes)


@pytest.fixture
def run(first, tiny):
    return lambda out="out", start=first, **changes: selfplay(start, out, tiny(**changes))


@pytest.fixture
def verdicts(monkeypatch):
    """Dictates what the next gates decide, which a test of four games never can."""

    def dictate(*promotions):
        remaining = iter(promotions)
        monkeypatch.setattr("training.selfplay.loop.promotes", lambda _: next(remaining))

    return dictate
