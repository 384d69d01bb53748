import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

from delegate.harness.terms.brief import load_brief
from engine._native.networks import random_sparse
from engine.settings import SearchSettings
from training.bench import parity
from training.bench import signature as signing
from training.bench.measure import MOST_ERROR, RATIOS, BenchResult, BenchSettings
from training.bench.report import report
from training.data.synthetic import synthesize
from training.networks import inference
from training.networks.untrained import untrained
from training.stockfish import find_stockfish

BRIEF = Path(__file__).parents[3] / "briefs" / "throughput.md"
QUICK = ["--seconds", "0.01", "--resnet", "resnet-1x8"]


def bench(*arguments):
    command = [sys.executable, "-m", "delegate", "bench", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def test_every_figure_is_measured_beside_a_peer():
    done = bench(*QUICK, "--peer", str(find_stockfish().path), "--json")
    figures = json.loads(done.stdout)
    assert figures["peer"].startswith("Stockfish")
    assert figures["client_us_per_position"] > 0
    assert figures["signature"] == signing.signature()
    for ratio, (ours, yardstick) in RATIOS.items():
        if "training" not in ratio:
            assert figures[ratio] == figures[ours] / figures[yardstick] > 0


def test_the_checks_for_a_gpu_run_on_the_cpu_too():
    done = bench(*QUICK, "--only", "parity", "--only", "training", "--json")
    figures = json.loads(done.stdout)
    assert all(figures[key] < 1e-4 for key in MOST_ERROR), figures
    assert figures["resnet_training_vs_step"] > 0 < figures["twin_training_vs_step"]
    assert "A ResNet's training" in report(BenchResult(figures), BenchSettings())


def test_a_device_that_computes_something_else_is_caught(tmp_path, monkeypatch):
    def load(checkpoint, device=None):
        other = untrained(parity.RESNET, seed=1)
        return inference.load(other if device else checkpoint)

    monkeypatch.setattr(parity, "load", load)
    dataset = synthesize(str(tmp_path), 100)
    error = parity._forward_error(untrained(parity.RESNET), dataset, "cpu")
    figures = {"forward_error": error, "twin_step_error": math.nan, "sparse_step_error": 0}
    assert BenchResult(figures).unequal == ["forward_error", "twin_step_error"]


def test_the_stated_signature_is_todays():
    """A change that is meant to alter the search puts its new signature into that file."""
    (check,) = load_brief(BRIEF).settings.checks
    path = check.removeprefix('uv run delegate bench --signature "$(cat ').removesuffix(')"')
    stated = (BRIEF.parents[1] / path).read_text().strip()
    done = bench("--signature", stated)
    assert (done.returncode, done.stdout.split()) == (0, ["Signature", stated]), done.stderr


def test_the_briefs_metric_prints_its_key():
    claim = load_brief(BRIEF).settings.metric
    done = bench(*claim.run.removeprefix("uv run delegate bench ").split(), "--seconds", "0.01")
    assert json.loads(done.stdout)[claim.key] > 0


def test_another_signature_fails_the_check():
    done = bench("--signature", "0" * 12)
    assert done.returncode == 1
    assert signing.signature() in done.stderr


def test_the_signature_notices_a_changed_constant_or_network(monkeypatch):
    usual = signing.signature()
    with monkeypatch.context() as patch:
        patch.setattr(signing, "SearchSettings", lambda: SearchSettings(cpuct_base=1234))
        assert signing.signature() != usual
    monkeypatch.setattr(signing, "random_sparse", lambda width, _: random_sparse(width, 1))
    assert signing.signature() != usual


def test_the_report_says_which_targets_are_missed():
    figures = {"sparse_sims_per_s": 1e5, "two_threads_sims_per_s": 1.7e5, "two_threads_vs_one": 1.7}
    lines = report(
        BenchResult(figures | {"client_us_per_position": 30}), BenchSettings()
    ).splitlines()
    assert "target" not in lines[0]
    assert lines[1].endswith("1.70x one thread  target 1.8x: missed")
    assert lines[2].endswith("target under 80: met")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--peer", "/no/lc0"], "/no/lc0"),
        (["--sparse", "resnet-1x8"], "is a ResNet"),
        (["--resnet", "material"], "not a ResNet"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    done = bench(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_only_lc0_is_a_yardstick_with_a_target():
    figures = {"peer_nodes_per_s": 1e5, "tree_sims_per_s": 2e5, "tree_vs_peer": 2.0}
    assert report(BenchResult(figures, peer="Lc0 v0.31"), BenchSettings()).endswith("4x: missed")
    assert report(BenchResult(figures, peer="Stockfish 15.1"), BenchSettings()).endswith(
        "x the peer"
    )
