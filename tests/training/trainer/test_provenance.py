"""A run goes on only with the data and the code that it began with, and is what plays."""

import json
import shutil
import signal
from pathlib import Path

import pytest
import torch

from delegate.runtime.errors import InputError, SetupError, StoppedError
from engine._native.data import synthetic_game
from training import code
from training.data import writer
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.synthetic import synthesize
from training.networks import inference
from training.networks.runs import list_checkpoints, open_checkpoint
from training.trainer import objective
from training.trainer.assess import assess
from training.trainer.settings import TrainSettings

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def interrupt(start, before_step):
    def interrupt(**settings):
        before_step(3, lambda _: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(StoppedError):
            start(**settings)

    return interrupt


def begin_labelling(folder, games, seed=0):
    """Leaves the last shard open, as a job does that is still at work."""
    origin = Origin(kind="synthetic", lines=8, recipe={"seed": seed})
    with pytest.raises(KeyboardInterrupt), writer.writing(str(folder), origin) as job:
        for number in range(games):
            job.add(synthetic_game(seed, number, 8), number + 1)
        raise KeyboardInterrupt
    return str(folder)


@pytest.mark.parametrize("shard_positions", [500, 100_000])
def test_a_run_resumes_on_the_shards_that_it_started_with(
    shard_positions, start, interrupt, tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "SHARD_POSITIONS", shard_positions)
    growing = {
        "data": begin_labelling(tmp_path / "data", 12),
        "validation": begin_labelling(tmp_path / "test", 3, seed=1),
    }
    unbroken = start(tmp_path / "unbroken", **growing)
    interrupt(**growing)
    synthesize(growing["data"], 3000)
    synthesize(growing["validation"], 1000, seed=1)

    resumed = start(**growing)
    assert resumed.digest == unbroken.digest
    assert resumed.last_epoch.val_loss == unbroken.last_epoch.val_loss
    assert start(**growing) == resumed
    with pytest.raises(InputError, match="the dataset: was"):
        start(**growing | {"data": str(synthesize(str(tmp_path / "other"), 3000, seed=2).store)})


def test_an_extended_dataset_serves_an_unfinished_run_only(start, interrupt, tmp_path):
    data = str(tmp_path / "data")
    synthesize(data, 1000)
    ended = start(tmp_path / "ended", data)
    interrupt(data=data)
    assert synthesize(data, 2000).positions == Dataset(data).positions >= 2000
    assert start(data=data).digest == ended.digest
    with pytest.raises(InputError, match="the dataset: was"):
        start(tmp_path / "ended", data)


def test_other_code_neither_resumes_a_run_nor_reports_it(start, interrupt, tmp_path, monkeypatch):
    start(tmp_path / "ended")
    interrupt()
    monkeypatch.setattr(code, "of_training", lambda: "edited")
    for out in ("ended", "run"):
        with pytest.raises(InputError, match="trained by other code"):
            start(tmp_path / out)


def test_first_weights_that_were_replaced_are_other_settings(start, tmp_path):
    first = tmp_path / "first.safetensors"
    shutil.copy(start(tmp_path / "a", epochs=1).checkpoint, first)
    start(init_from=str(first), epochs=1)
    shutil.copy(start(tmp_path / "b", epochs=1, seed=1).checkpoint, first)
    with pytest.raises(InputError, match="with other weights"):
        start(init_from=str(first), epochs=1)


def test_compiling_and_reports_do_not_count_against_the_minutes(start, monkeypatch):
    now, measure = [0.0], objective.measure

    def pass_time(seconds):
        now[0] += seconds

    def slow_at_first(*arguments):
        if torch.is_grad_enabled():
            pass_time(1 if now[0] else 600)
        return measure(*arguments)

    monkeypatch.setattr("training.trainer.loop.monotonic", lambda: now[0])
    monkeypatch.setattr("training.trainer.reports.write_events", lambda *_: pass_time(600))
    monkeypatch.setattr(objective, "measure", slow_at_first)
    last = start(epochs=None, minutes=0.5).last_epoch
    assert (last.step, last.elapsed_s) == (30, 30)


def with_silu(patch, network):
    if network.startswith("resnet"):
        patch.setattr(torch, "relu", torch.nn.functional.silu)
    else:
        patch.setattr(torch.Tensor, "relu", lambda x: torch.nn.functional.silu(x))


@pytest.mark.parametrize("network", ["sparse-32", "resnet-1x8"])
def test_a_network_that_the_engine_would_play_otherwise_is_not_trained(
    network, start, run, monkeypatch
):
    with_silu(monkeypatch, network)
    with pytest.raises(SetupError, match="does not compute the network"):
        start(network=network)
    assert not list_checkpoints(str(run))


@pytest.mark.parametrize("network", ["sparse-32", "resnet-1x8"])
def test_a_checkpoint_of_another_module_neither_plays_nor_is_measured(
    network, start, run, data, monkeypatch
):
    with monkeypatch.context() as patch:
        with_silu(patch, network)
        patch.setattr("training.trainer.run.load", lambda _: None)
        start(network=network, epochs=1)
    for int8 in (False, True):
        with pytest.raises(SetupError, match="The engine does not compute"):
            inference.load(open_checkpoint(str(run)), int8=int8)
    with pytest.raises(SetupError, match="torch's module does not compute"):
        assess(str(run), data, TrainSettings())


def test_the_stored_sample_of_version_2_plays_and_knows_its_data():
    checkpoint = open_checkpoint(str(FIXTURES / "run/v2"))
    assert inference.load(checkpoint) and len(checkpoint.answers["positions"]) == 12
    assert json.loads((FIXTURES / "run/v2/run.json").read_text())["version"] == 2
    assert Dataset(str(FIXTURES / "dataset/v2")).manifest.parts[0].made_by["code"]
    with pytest.raises(InputError, match="was trained on"):
        assess(str(FIXTURES / "run/v2"), str(FIXTURES / "dataset/v2"), TrainSettings())
