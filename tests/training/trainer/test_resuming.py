"""However a run is broken off, running it again ends where an unbroken run does."""

import json
import multiprocessing
import random
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from delegate.runtime.errors import (
    BusyError,
    DiskFullError,
    FormatError,
    InputError,
    StoppedError,
    TrainingError,
)
from delegate.runtime.store import Store
from training.data.synthetic import synthesize
from training.networks.runs import is_finished, list_checkpoints, open_checkpoint, saved_steps
from training.trainer.settings import TrainSettings
from training.trainer.train import train

EVERY_STEP = 1e-9
KILLS = 6


def figures(run):
    timings = ("epoch_time_s", "elapsed_s", "positions_per_s", "data_wait_share")
    history = json.loads((run / "train_history.json").read_text())
    return [{key: x for key, x in epoch.items() if key not in timings} for epoch in history]


def newest(run):
    return max(saved_steps(Store(run)), default=0)


def kill_until_done(data, run, settings, seed):
    """Returns the steps from which the run had to resume."""
    # Forking from a server that has loaded torch makes a restart take milliseconds.
    context, pause = multiprocessing.get_context("forkserver"), random.Random(seed).uniform
    context.set_forkserver_preload(["training.trainer.train", "torch._dynamo", "tensorboardX"])
    resumed_from = []
    while True:
        # Saving at every step puts many of the kills in the middle of a write.
        doomed = len(resumed_from) < KILLS
        timer = {"checkpoint_minutes": EVERY_STEP} if doomed else {}
        child = context.Process(
            target=train, args=(data, str(run), settings.model_copy(update=timer))
        )
        child.start()
        while child.is_alive() and newest(run) <= max(resumed_from, default=0):
            time.sleep(0.002)
        child.join(pause(0, 0.1) if doomed else None)
        child.kill()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            assert child.exitcode == 0
            return resumed_from
        resumed_from.append(newest(run))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.soak) for n in range(1, 9))]
)
@pytest.mark.parametrize("network", ["sparse-32", "resnet-1x4"])
def test_kill_9_at_random_moments_changes_no_bit(network, seed, data, run, small, start, tmp_path):
    recipe = {"network": network, "batch_size": 128, "epochs": 3, "seed": seed}
    unbroken = start(tmp_path / "unbroken", **recipe)
    resumed_from = kill_until_done(data, run, small(**recipe), seed)
    assert set(resumed_from) - {epoch["step"] for epoch in figures(run)}, "no kill in mid-epoch"
    assert open_checkpoint(str(run)).digest == unbroken.digest
    assert figures(run) == figures(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGTERM, StoppedError), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_signal_saves_the_step_in_hand(number, error, start, run, before_step, tmp_path, capsys):
    unbroken, handler = start(tmp_path / "unbroken"), signal.getsignal(number)
    before_step(5, lambda _: signal.raise_signal(number))
    with pytest.raises(error):
        start()
    assert (newest(run), is_finished(str(run)), signal.getsignal(number)) == (5, False, handler)
    assert start().digest == unbroken.digest
    assert "resumes at step 5" in capsys.readouterr().err
    assert is_finished(str(run))


def test_a_signal_as_the_run_ends_is_not_swallowed(start, run, monkeypatch):
    monkeypatch.setattr(
        "training.trainer.reports.write_plot", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    with pytest.raises(StoppedError):
        start(epochs=1, max_positions=128)
    assert is_finished(str(run))


def test_the_command_stops_on_sigterm_without_a_traceback(data, run):
    command = [sys.executable, "-m", "delegate", "train", data, "--out", run, "--minutes", "60"]
    with subprocess.Popen(
        [*command, "--network", "sparse-32"], stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stderr.readline().startswith("epoch 1")
        child.terminate()
        last = child.stderr.read().splitlines()[-1]
    assert child.returncode == 130
    assert last.startswith(f"error: Stopped, with {list_checkpoints(str(run))[-1].location} saved.")


def test_a_budget_in_minutes_counts_the_time_before_a_restart(start, run, before_step, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("training.trainer.loop.monotonic", lambda: now[0])
    for step in range(1, 11):
        before_step(step, lambda _: now.append(now.pop() + 60))
    before_step(4, lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(StoppedError):
        start(epochs=None, minutes=7)
    now[0] += 3600
    trained = start(epochs=None, minutes=7)
    assert (trained.ended_by, trained.last_epoch.step) == ("minutes", 7)
    assert trained.last_epoch.lr < 0.1 * open_checkpoint(str(run)).training["recipe"]["lr"]


def test_a_damaged_newest_checkpoint_falls_back_aloud(start, run, capsys):
    unbroken = start()
    *_, last = sorted((run / "checkpoints").iterdir())
    last.write_bytes(last.read_bytes()[:-100])
    assert start().digest == unbroken.digest
    assert f"{last.name} is damaged" in capsys.readouterr().err
    assert last.with_name(f"{last.name}.damaged").exists()


def test_a_run_with_no_intact_checkpoint_is_not_started_over(start, run):
    start()
    for path in (run / "checkpoints").iterdir():
        path.write_bytes(b"")
    with pytest.raises(FormatError, match="Every checkpoint"):
        start()


def test_changed_settings_and_data_are_refused_with_the_difference(start, tmp_path):
    first = start(lr=0.01)
    synthesize(str(tmp_path / "other"), 500, seed=1)
    with pytest.raises(InputError) as refusal:
        start(lr=0.02, targets="hard", data=str(tmp_path / "other"))
    targets, lr, dataset = str(refusal.value).splitlines()[1:-1]
    assert (targets, lr) == ("  --targets: was soft, now hard", "  --lr: was 0.01, now 0.02")
    assert f"now {tmp_path / 'other'} (" in dataset
    assert start(lr=0.01, keep=5, checkpoint_minutes=1) == first


def test_a_nan_stops_the_run_and_leaves_the_last_good_checkpoint(start, run, before_step):
    before_step(4, lambda learner: learner.module.head_bias.data.fill_(float("nan")))
    with pytest.raises(TrainingError, match=r"NaN by step 4.*step-000000003.safetensors is intact"):
        start(checkpoint_minutes=EVERY_STEP)
    assert open_checkpoint(str(run)).step == 3


def test_a_run_that_diverges_before_any_checkpoint_takes_a_lower_rate(start):
    with pytest.raises(TrainingError, match="lower --lr"):
        start(lr=1e30)
    assert start(lr=0.001).ended_by == "epochs"


def test_a_full_disk_harms_nothing(start, run, before_step, tmp_path):
    unbroken, limits = start(tmp_path / "unbroken"), resource.getrlimit(resource.RLIMIT_FSIZE)
    before_step(4, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1])))
    try:
        with pytest.raises(DiskFullError, match="step-000000004"):
            start(checkpoint_minutes=EVERY_STEP)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert newest(run) == 3
    assert start().digest == unbroken.digest


def test_a_run_has_one_trainer_at_a_time(start, run):
    with Store(run).locked(), pytest.raises(BusyError):
        start()


def test_a_run_that_version_1_broke_off_is_resumed(tmp_path):
    fixtures = Path(__file__).parents[2] / "fixtures"
    run = shutil.copytree(fixtures / "run/v1", tmp_path / "run")
    before = open_checkpoint(str(run))
    assert (before.architecture.name, before.step) == ("resnet-1x2", 3)
    settings = TrainSettings(**json.loads((run / "run.json").read_text())["recipe"])
    after = open_checkpoint(train(str(fixtures / "dataset/v1"), str(run), settings).checkpoint)
    assert after.epoch == 2
    assert after.optimizer["stem.0.weight/step"] == after.step
    assert after.training["first_weights"] == before.training["first_weights"]


@pytest.mark.parametrize("network", ["sparse-4", "resnet-1x2"])
def test_a_training_that_the_release_broke_off_ends_as_it_would_have(network, start, tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "fixtures/released/trainings.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "trainings"
    recipe = json.loads((folder / network / "run.json").read_text())["recipe"]
    start(folder / network, str(folder / "data"), **recipe)
    unbroken = json.loads((folder / f"{network}-unbroken.json").read_text())
    for epoch, expected in zip(figures(folder / network), unbroken, strict=True):
        for key in ("step", "lr", "loss", "val_loss"):
            assert epoch[key] == pytest.approx(expected[key], rel=1e-4)


def test_a_warm_start_learns_more_gently_unless_told_otherwise(start, tmp_path):
    def rate(name, **settings):
        trained = start(tmp_path / name, epochs=1, **settings)
        return open_checkpoint(trained.checkpoint).training["recipe"]["lr"]

    cold = rate("cold")
    assert rate("warm", init_from=str(tmp_path / "cold")) == pytest.approx(cold / 10)
    assert rate("told", init_from=str(tmp_path / "cold"), lr=0.02) == 0.02


def test_the_same_first_weights_may_be_spelt_otherwise_or_move(start, run, tmp_path):
    start(tmp_path / "first")
    digest = start(init_from=str(tmp_path / "first")).digest
    assert start(init_from=f"{tmp_path}/./first/").digest == digest
    assert start(init_from=str((tmp_path / "first").rename(tmp_path / "moved"))).digest == digest
    for other in (tmp_path / "absent", run):
        with pytest.raises(InputError, match="--init-from: was"):
            start(init_from=str(other))
