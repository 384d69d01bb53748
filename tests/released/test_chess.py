"""The first release's trainings continue, and its games are audited but never added to."""

import json
import shutil
from pathlib import Path

import pytest

from training.arena.audit import recompute

MATCH = "match material material --a sims=64 --b sims=16 --max-plies 40 --pairs 4 --json"
TRAIN = "train data --epochs 2 --batch-size 16 --validation-share 0.3 --threads 1 --json"


@pytest.fixture
def half_played(samples, tmp_path, monkeypatch):
    """Seven games: three pairs, and half of a fourth."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(samples / "match.pgn", "match.pgn"))


def test_the_finished_pairs_of_a_match_are_audited(half_played):
    assert recompute(half_played).games == 6


def test_a_match_is_not_continued_by_other_code(half_played, delegate):
    before = half_played.read_bytes()

    assert "--pgn" in delegate(f"{MATCH} --pgn match.pgn", code=2).err
    assert delegate(f"{MATCH} --pgn new.pgn").json["games"] == 8
    assert half_played.read_bytes() == before


@pytest.mark.parametrize("network", ["sparse-4", "resnet-1x2"])
def test_an_interrupted_training_ends_as_an_unbroken_one_did(network, enter, delegate):
    enter("trainings")
    unbroken = json.loads(Path(f"{network}-unbroken.json").read_text())[-1]

    ran = delegate(f"{TRAIN} --network {network} --out {network}")

    assert "resumes at step 2" in ran.err
    for key in ("step", "positions", "lr", "loss", "val_loss"):
        assert ran.json["last_epoch"][key] == pytest.approx(unbroken[key], rel=1e-4), key


@pytest.mark.parametrize("network", ["sparse-4", "resnet-1x2"])
def test_its_checkpoint_plays(network, enter, delegate):
    enter("trainings")

    ran = delegate(f"match {network} material --sims 2 --pairs 1 --max-plies 4 --json")

    assert ran.json["games"] == 2
