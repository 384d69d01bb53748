"""Any torch module as a network."""

import shutil
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from delegate.runtime.errors import FormatError, InputError
from engine.rules import Game
from training.data.synthetic import synthesize
from training.networks.runs import open_checkpoint
from training.networks.untrained import untrained
from training.players import PlayerSettings, resolve_own
from training.trainer.settings import TrainSettings
from training.trainer.train import train

MODEL = """
import torch
from torch import nn
from parts import head


class Net(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.trunk = nn.Sequential(nn.Conv2d(19, width, 1), nn.BatchNorm2d(width), nn.Dropout(0.3))
        self.first, self.second = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.second.weight = self.first.weight
        self.first.bias.requires_grad_(False)
        self.unused, self.policy = nn.Linear(2, 2), head(width)
        self.register_buffer("order", torch.randperm(width))
        self.register_buffer("floor", torch.full((1,), -torch.inf))
        self.scale = torch.rand(1)

    def forward(self, planes):
        x = self.second(self.first(self.trunk(planes)))[:, self.order] * self.scale
        return self.policy(x).flatten(1).maximum(self.floor), 3 * x.mean((1, 2, 3))
"""
PARTS = "from torch import nn\n\ndef head(width):\n    return nn.Conv2d(width, 73, 1)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(MODEL)
    Path("parts.py").write_text(PARTS)
    synthesize("data", 256)


def trained(out, **more):
    settings = {"network": "model.py:Net(width=6)", "epochs": 2, "batch_size": 64, "lr": 0.05}
    return train("data", out, TrainSettings(**settings | more))


def test_it_trains_resumes_exactly_and_plays_without_its_source():
    whole = trained("whole")
    shutil.copytree("whole", "cut")
    Path("cut/finished.json").unlink()
    max(Path("cut/checkpoints").iterdir()).unlink()
    assert trained("cut").digest == whole.digest

    Path("parts.py").write_text(PARTS + "# Edited.\n")
    with pytest.raises(InputError, match="has changed since"):
        trained("cut")
    assert trained("tuned", network=None, init_from="whole").network == whole.network

    Path("model.py").write_text("raise SystemExit('It was run.')")
    player = resolve_own("whole", PlayerSettings(sims=50))
    search = player.native.search(1)
    search.begin(Game())
    while not search.done:
        player.native.searcher().step([search])
    assert search.choose() in Game().legal_moves()
    assert str(Path.cwd()).encode() not in player.loaded.architecture.graph


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Net", "class Other", "defines no Net"),
        (".flatten(1)", "", r"must map planes .* gave \(3, 73, 8, 8\)"),
        ("(1, 2, 3))", "(1, 2, 3)).squeeze()", "For N = 1 it gave"),
        ("self.scale\n", "self.scales\n", "model.py, line 20: AttributeError"),
        (
            "        return",
            "        x = -x if x.sum() > 0 else x\n        return",
            "cannot be exported",
        ),
    ],
)
def test_a_faulty_module_is_named(old, new, message):
    Path("model.py").write_text(MODEL.replace(old, new))
    with pytest.raises(InputError, match=message):
        untrained("model.py:Net")


def test_a_graph_may_read_no_file():
    start = untrained("model.py:Net")
    graph = onnx.load_model_from_string(start.architecture.graph)
    graph.graph.initializer[0].external_data.add(key="location", value="parts.py")
    with pytest.raises(FormatError, match="reads other files"):
        replace(start.architecture, graph=graph.SerializeToString()).evaluator(start.weights)


def test_the_manuals_transformer_is_short_and_learns():
    example = Path(__file__).parents[3] / "examples/transformer.py"
    done = trained("run", network=f"{example}:Net", lr=None, epochs=3)
    history = open_checkpoint("run").training["state"]["history"]
    assert done.last_epoch.loss < history[0]["loss"]
    assert len(example.read_text().splitlines()) < 80
