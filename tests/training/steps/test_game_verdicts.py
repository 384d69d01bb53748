"""Verdicts on what the match and rate steps record."""

import gzip
import itertools
import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

from delegate.research.actions.audit import audit
from delegate.research.actions.check import check_study
from delegate.research.actions.run import run_study
from delegate.research.checkout import Checkout
from delegate.research.design import definition
from delegate.research.design.registration import parse_registration
from delegate.research.evidence import matches
from delegate.research.evidence.estimators import Sample
from delegate.research.evidence.records import parse_records
from delegate.research.evidence.verdicts import critical_at, verdict_of
from delegate.research.pages.report import write_report
from delegate.research.pages.status import read_program, render_program
from delegate.research.program.history import read_history
from delegate.runtime.git import Git
from training.steps.games import Rate

ROOT = Path(__file__).parents[3]
SWEEP = ROOT / "tests/fixtures/study-sweep"
THEORY = """---
title: Counting is enough
predictions:
  P1: The material count at 1 simulation beats the shipped network at 200.
---
"""
SIMULATION = runpy.run_path(str(ROOT / "benchmarks/verdicts.py"))
Duel, recorded = SIMULATION["Duel"], SIMULATION["recorded"]


def over(*arms, metric="elo"):
    """Each arm is a pentanomial for each seed."""
    tallies = [[matches.tally_of(recorded(pairs), metric) for pairs in arm] for arm in arms]
    return matches.over_matches(tallies, metric, *critical_at(0.025, len(arms[0])))


def above(threshold):
    return definition.Test(prediction="P1", metric="duel.elo", above=threshold)


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "program/theories").mkdir(parents=True)
    (tmp_path / "program/theories/counting.md").write_text(THEORY)
    (tmp_path / "studies/sweep").mkdir(parents=True)
    shutil.copy(SWEEP / "study.toml", tmp_path / "studies/sweep")
    Git(tmp_path)("init", "--quiet")
    commit(tmp_path)
    return Checkout.around(tmp_path)


def commit(root):
    Git(root)("add", "--all")
    Git(root)("commit", "--quiet", "-m", "Work")


def edit(checkout, *changes):
    path = checkout.root / "studies/sweep/study.toml"
    for old, new in changes:
        path.write_text(path.read_text().replace(old, new))


def test_more_points_never_give_a_lower_figure():
    pairs = itertools.combinations_with_replacement(range(5), 2)
    results = [tuple(pair.count(points) for points in range(5)) for pair in pairs]
    figures = sorted(
        (sum(points * n for match in seeds for points, n in enumerate(match)), over(seeds).value)
        for seeds in itertools.combinations_with_replacement(results, 3)
    )
    for (fewer, lower), (more, higher) in itertools.pairwise(figures):
        assert higher > lower or fewer == more


def test_a_sweep_is_a_bound_on_the_side_that_won():
    lost, won = over([(2, 0, 0, 0, 0)] * 3), over([(0, 0, 0, 0, 10)] * 3)
    assert (verdict_of(above(0), lost), str(lost)) == ("refuted", "at most -11.7")
    assert verdict_of(above(300), won) == "supported"
    assert verdict_of(above(1500), won) == "inconclusive"
    assert 0.8 < over([(0, 0, 0, 0, 10)] * 3, metric="score").low < 0.9


def test_two_arms_that_both_sweep_are_not_found_equal():
    swept, level = [(0, 0, 0, 0, 20)] * 3, [(3, 3, 8, 3, 3), (4, 3, 7, 3, 3), (3, 3, 7, 3, 4)]
    assert not over(swept, swept).has_interval
    assert verdict_of(above(200), over(swept, level)) == "supported"
    assert verdict_of(above(-200), over(level, swept)) == "refuted"


def test_games_that_were_cut_off_show_no_equality():
    done = recorded((0, 0, 50, 0, 0)).model_copy(
        update={"warnings": ["100 of 100 games were drawn at the ply cap, which hides"]}
    )
    tallies = [matches.tally_of(done, "elo")] * 3
    assert not matches.over_matches([tallies], "elo", *critical_at(0.025, 3)).has_interval


@pytest.mark.parametrize(
    ("duel", "threshold"),
    [
        (Duel(0, pairs=1, seeds=3), -400),
        (Duel(400, pairs=2, seeds=30), 200),
        (Duel(800, pairs=10, seeds=3), 300),
        (Duel(500, pairs=10, seeds=6, between=100), 200),
        (Duel(60, pairs=50, seeds=8), 0),
    ],
    ids=str,
)
def test_error_rates_hold_and_power_is_no_less_than_forecast(duel, threshold):
    too_high, too_low, power, forecast = SIMULATION["rates"](duel, threshold, 1500, 150)
    assert max(too_high, too_low) < 0.035
    assert power > forecast - 0.1 > 0.15


def test_a_player_that_loses_every_game_is_refuted(checkout):
    (finding,) = run_study(checkout, "sweep").findings
    assert (finding.verdict, finding.estimate.value < finding.estimate.high) == ("refuted", True)
    assert "material (sims = 1) against default (sims = 200)" in finding.claim
    assert json.loads(json.dumps(finding.to_json(), allow_nan=False))["interval"][0] == -2000
    assert "| 1 | lost every game |" in re.sub(
        " +", " ", (checkout.root / "studies/sweep/report.md").read_text()
    )
    assert not read_program(checkout.root).provenance.is_from_older_code(
        run_study(checkout, "sweep")
    )


def test_seeds_that_played_the_same_games_are_one_observation(checkout):
    (checkout.root / "book.epd").write_text("4k3/pppppppp/8/8/8/8/PPPPPPPP/R3K3 w - -\n")
    edit(checkout, ("pairs = 2", 'pairs = 1\nbook = "book.epd"'), ("200", "20"))
    (finding,) = run_study(checkout, "sweep").findings
    assert finding.verdict == "inconclusive" and "the same games" in finding.reason


def test_check_says_when_even_a_sweep_could_not_support_a_test(checkout):
    edit(checkout, ("above = 0", "above = 300\nexpect = 900"))
    foreseen = check_study(checkout, "sweep")
    assert (foreseen.tests[0].power, foreseen.tests[0].detectable) == (0, None)
    assert "even a sweep" in foreseen.warnings[0]


def test_a_sweep_of_the_first_format_passes_the_audit_and_is_judged_anew(checkout):
    folder = checkout.root / "studies/sweep"
    shutil.copy(SWEEP / "registration.json", folder)
    commit(checkout.root)
    shutil.copytree(SWEEP, folder, dirs_exist_ok=True)
    commit(checkout.root)
    assert "83 [83, 83] | **supported**" in re.sub(" +", " ", (folder / "report.md").read_text())

    audited = audit(checkout.root, "sweep", read_history(checkout.git))
    assert audited.passed and "`delegate study report`" in audited.notes[0]
    assert audited.study.runs[0].findings[0].verdict == "refuted"

    write_report(checkout.root, audited.study)
    assert "at most -11.7 | **refuted**" in re.sub(" +", " ", (folder / "report.md").read_text())
    assert not audit(checkout.root, "sweep", read_history(checkout.git)).notes


def test_a_rating_that_is_not_sound_decides_nothing_and_the_sound_one_is_shown():
    program = read_program(ROOT)
    (standing,) = (each for each in program.theories if each.theory.id == "one-hour")
    findings = standing.attempts[0].run.findings
    assert [(each.verdict, each.estimate) for each in findings] == [("inconclusive", None)] * 2
    assert "ladder.elo is 2,308 [2,195, 2,424]" in render_program(program)


def test_more_seeds_do_not_shrink_the_ladders_error():
    folder = ROOT / "studies/one-hour"
    design = parse_registration((folder / "registration.json").read_bytes(), "").design
    (record,) = parse_records((folder / "records.jsonl").read_bytes(), "")
    cells = {("main", seed): record.model_copy(deep=True) for seed in range(50)}
    for (_, seed), cell in cells.items():
        cell.steps["ladder"].metrics |= {"elo": 2300 + seed % 2, "ladder_error": 91}
    test = definition.Test(prediction="P1", metric="ladder.elo", above=2250)
    sample = Sample(design.model_copy(update={"unit": "seeds"}), test, cells, range(50))
    assert sample.measured(critical_at(0.025, 50)).estimate.low == pytest.approx(2209.5, abs=0.1)


def test_a_match_that_the_ply_cap_cut_short_is_no_sweep_and_no_tie(checkout):
    edit(checkout, ("pairs = 2", "pairs = 10\nmax_plies = 2"), ("above = 0", "below = 500"))
    (finding,) = run_study(checkout, "sweep").findings
    assert (finding.verdict, str(finding.estimate)) == ("inconclusive", "0, with no interval")


def test_a_ratings_games_alone_say_whether_it_is_sound(tmp_path):
    for name, sound in (("strength", 0), ("ladder", 1)):
        (packed,) = (ROOT / "studies/one-hour/games").glob(f"{name}-*")
        (tmp_path / "games.pgn").write_bytes(gzip.decompress(packed.read_bytes()))
        assert Rate.recompute(tmp_path / "games.pgn")["sound"] == sound
