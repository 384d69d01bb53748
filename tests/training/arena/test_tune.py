import json
import shutil
from pathlib import Path

import pytest

from training.arena.documents import parse
from training.arena.results.pgn import read
from training.arena.tune import TuningRounds

QUICK = "tune material --sims 40 --max-plies 60 --threads 1 --pairs 40 --confirm-pairs 6"


def test_a_run_that_was_cut_short_ends_as_a_whole_one_does(delegate):
    whole = json.loads(delegate(f"{QUICK} --json").stdout)
    (path,) = Path("games").glob("*.json")
    rounds = json.loads(path.read_text())
    assert len(rounds["leads"]) == 5
    assert whole["tuned"] != whole["start"]

    shutil.rmtree("games")
    path.parent.mkdir()
    path.write_text(json.dumps(rounds | {"leads": rounds["leads"][:2]}))
    resumed = delegate(f"{QUICK} --json")
    assert "Continuing from the 2 rounds" in resumed.stderr
    assert json.loads(resumed.stdout) == whole


def test_it_moves_away_from_a_bad_start_and_tests_that_on_other_openings(delegate):
    words = "tune default --sims 30 --fpu -0.4 --constant fpu=0.6"
    found = json.loads(delegate(f"{words} --pairs 96 --confirm-pairs 30 --json").stdout)
    assert found["tuned"]["fpu"] > -0.2
    assert found["confirmed"]
    assert "after the first 96" in read(Path(found["confirmation"]["pgn"]))[0].tags["Book"]


def test_without_a_gain_it_offers_no_flags(delegate):
    assert "No gain is proven" in delegate(QUICK).stdout
    assert "No constant moved" in delegate(f"{QUICK} --constant fpu=0.000001").stderr


def test_the_confirmation_shares_no_opening_with_the_tuning(delegate):
    assert (
        "too few to tune on" in delegate(f"{QUICK} --book unbalanced --confirm-pairs 1999").stderr
    )


@pytest.mark.parametrize(
    ("constant", "cause"),
    [
        ("sims", "Name one of cpuct"),
        ("moves_left", "Add --tc"),
        ("fpu=-1", "above 0"),
        ("fpu=", "above 0"),
    ],
)
def test_what_cannot_be_tuned_is_refused(delegate, constant, cause):
    done = delegate(QUICK, "--constant", constant)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_the_stored_sample_opens(fixtures):
    path = fixtures / "tuning" / "rounds.json"
    assert len(parse(TuningRounds, path.read_bytes(), path).leads) == 5
