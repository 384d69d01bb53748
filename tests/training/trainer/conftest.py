import pytest

from training.arena.autoeval.ledger import held
from training.data.synthetic import synthesize
from training.trainer.learner import Learner
from training.trainer.settings import TrainSettings
from training.trainer.train import train

SMALL = {
    "network": "sparse-32",
    "epochs": 2,
    "batch_size": 128,
    "validation_share": 0.2,
    "threads": 1,
}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("data"))
    synthesize(folder, 2000)
    return folder


@pytest.fixture
def small():
    return lambda **changes: TrainSettings(**SMALL | changes)


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def start(data, run, small, monkeypatch):
    """Starts or resumes a small run in this process, without the plot, which is slow."""
    monkeypatch.setattr("training.trainer.reports.write_plot", lambda *_: None)
    return lambda out=run, data=data, **changes: train(
        data, str(out), small(**changes), spared=held
    )


@pytest.fixture
def before_step(monkeypatch):
    """Arranges for `action(learner)` to happen once, just before the `count`th step from now."""

    def arrange(count, action):
        learn, steps = Learner.learn, []

        def counting(learner, batch, lr):
            steps.append(lr)
            if len(steps) == count:
                action(learner)
            return learn(learner, batch, lr)

        monkeypatch.setattr(Learner, "learn", counting)

    return arrange
