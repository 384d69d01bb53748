"""Two processes on gloo, on loopback, against one."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from delegate.runtime.errors import InputError
from delegate.runtime.store import Store
from training.networks.runs import open_checkpoint, saved_steps
from training.trainer.ranks import Ranks

# The last batch of an epoch has one position, so one rank has none.
SPARSE = {
    "network": "sparse-32",
    "epochs": 2,
    "batch_size": 127,
    "max_positions": 4 * 127 + 1,
    "validation_share": 0.2,
    "threads": 1,
}
RESNET = SPARSE | {"network": "resnet-1x4"}
RUNS = {
    "sparse": SPARSE,
    "resnet": RESNET,
    "stopped": RESNET | {"stop_at": 7},
    "resumed": RESNET | {"out": "stopped"},
    "halfway": SPARSE | {"stop_at": 3},
    "timed": SPARSE
    | {"epochs": None, "minutes": 7.5 / 60, "checkpoint_minutes": 2.5 / 60, "keep": 9},
    "refused": SPARSE | {"init_from": "nowhere"},
    "diverged": SPARSE | {"lr": 1e30},
}


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--master-addr", "127.0.0.1", "--master-port", str(port), *map(str, arguments)]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun(Path(__file__).with_name("rank.py"), data, folder, json.dumps(RUNS))
    return folder


@pytest.fixture
def told(folder):
    """What each of the two ranks says of a run."""
    both = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    return lambda name, key: [each[name][key] for each in both]


def history(run):
    return json.loads((run / "train_history.json").read_text())


def assert_alike(run, other):
    """But for the order in which floats were added."""
    ours, theirs = (open_checkpoint(str(each)).weights for each in (run, other))
    for name, weights in ours.items():
        assert np.abs(weights - theirs[name]).mean() < 1e-5, name
    for one, two in zip(history(run), history(other), strict=True):
        for key in ("step", "positions", "loss", "value_loss", "val_loss", "val_value_loss"):
            assert one[key] == pytest.approx(two[key], rel=1e-4)


def test_two_processes_train_the_sparse_network_that_one_does(folder, start, run):
    start(**SPARSE)
    assert_alike(folder / "sparse", run)


def test_a_resnet_differs_only_by_each_rank_normalising_its_own_rows(folder, start, run):
    start(**RESNET)
    for one, two in zip(history(run), history(folder / "resnet"), strict=True):
        assert two["val_loss"] == pytest.approx(one["val_loss"], rel=0.02)
        assert (two["step"], two["loss"]) == (one["step"], pytest.approx(one["loss"], rel=0.02))


def test_one_ranks_sigterm_stops_both_and_resuming_changes_no_bit(folder, told):
    assert told("stopped", "ending") == ["StoppedError", "dismissed"]
    assert [len(rates) for rates in told("stopped", "rates")] == [7, 7]
    assert len({open_checkpoint(str(folder / run)).digest for run in ("stopped", "resnet")}) == 1


def test_a_run_resumes_with_another_number_of_processes(folder, start, run):
    assert open_checkpoint(str(folder / "halfway")).step == 3
    start(folder / "halfway", **SPARSE)
    start(**SPARSE)
    assert_alike(folder / "halfway", run)


def test_the_leaders_clock_rules_the_budget_the_rate_and_the_timer(folder, told):
    ours, theirs = told("timed", "rates")
    assert (len(ours), ours) == (8, theirs)
    assert saved_steps(Store(folder / "timed")) == [3, 5, 8]


def test_a_failure_is_told_once(folder, told):
    assert told("refused", "ending") == ["InputError", "dismissed"]
    assert told("diverged", "ending") == ["TrainingError", "dismissed"]
    assert not (folder / "refused").exists()


def test_the_command_resumes_a_run_in_a_bucket_and_prints_one_result(
    s3, data, start, run, before_step
):
    def crash(_):
        raise KeyboardInterrupt

    start(**SPARSE)
    before_step(7, crash)
    with pytest.raises(KeyboardInterrupt):
        start(f"{s3.url}/run", **SPARSE)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in SPARSE.items()]
    ran = torchrun("-m", "delegate", "train", data, "--out", f"{s3.url}/run", "--json", *flags)
    assert ran.stderr.count("resumes at step 5") == 1
    loss = json.loads(ran.stdout)["last_epoch"]["val_loss"]
    assert loss == pytest.approx(history(run)[-1]["val_loss"], rel=1e-4)


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_shares_make_up_the_batch_and_the_leader_has_one(count):
    for size in range(1, 20):
        shares = [Ranks(rank, count).share(size) for rank in range(count)]
        assert [row for share in shares for row in share] == list(range(size))
        assert len(shares[0]) == max(map(len, shares))


def test_two_ranks_cannot_name_one_gpu():
    with pytest.raises(InputError, match="its own GPU"):
        Ranks(0, 2).device("cuda:0")
