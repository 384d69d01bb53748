"""Grids, trends, exploratory studies, the export, and arms that run commits."""

import csv
import io

import pytest

HEAD = """title = "Sugar"
theory = "sugar"
seeds = [1, 2, 3]
[steps.bake]
kind = "command"
run = "sh bake.sh"
"""
GRID = HEAD + "[grid]\nbake.sugar = [1, 2, 4]\n"
TEST = '[[tests]]\nprediction = "P1"\nmetric = "bake.score"\n'
COMPARED = 'arm = "new"\nagainst = "old"\nabove = 1\n'
COMMITS = f'{HEAD}sugar = 1\n[commits]\nold = "main"\nnew = "patch"\n{TEST}{COMPARED}'


def define(lab, text):
    lab.write("studies/cake/study.toml", text)
    lab.commit()


def test_a_grid_without_tests_reports_every_arm_and_is_no_evidence(lab):
    define(lab, GRID + 'bake.name = ["=x()", "b"]\n')
    assert lab("study run cake --jobs 2 --json").json["exploratory"]
    rows = list(csv.DictReader(io.StringIO(lab("study export cake").out)))
    assert len(rows) == len(lab.records) == 18
    assert {"arm", "seed", "bake.sugar", "bake.score"} <= rows[0].keys()
    assert {row["bake.name"] for row in rows} == {"'=x()", "b"}
    assert all(row["arm"].lstrip("'") in lab.report.replace("\\", "") for row in rows)
    assert list((lab.study / "figures").glob("*.svg"))
    assert lab.status()["status"] == "untested"
    lab("study audit")


@pytest.mark.parametrize(
    ("terms", "verdict"),
    [
        ("above = 0.9", "supported"),
        ("above = 1.1", "refuted"),
        ('per = "doubling"\nlog = true\nabove = 0.9', "supported"),
    ],
)
def test_a_trend_is_judged_by_its_slope(lab, terms, verdict):
    define(lab, f'{GRID}{TEST}trend = "bake.sugar"\n{terms}\n')
    assert lab("study run cake --json").verdicts == [verdict]


def test_fresh_measures_again_what_a_pilot_stored(lab):
    lab("study run cake --pilot")
    once = len(lab.calls)
    lab("study run cake --pilot")
    assert len(lab.calls) == once
    lab("study run cake --pilot --fresh")
    assert len(lab.calls) == 2 * once


def patch(lab, files):
    lab.git("switch", "-qc", "patch")
    for path, text in files.items():
        lab.write(path, text)
    lab.commit()
    lab.git("switch", "-q", "main")


def test_each_arm_runs_its_commit_as_it_was_at_registration(lab):
    patch(lab, {"bake.sh": 'echo "{\\"score\\": $((20 + DELEGATE_SEED))}"'})
    define(lab, COMMITS)
    lab("study register cake")
    lab.git("branch", "-f", "patch", "main")
    lab.write("bake.sh", "exit 1")
    assert lab("study run cake --json").verdicts == ["supported"]
    lab("study audit")


def test_a_commit_that_does_not_build_fails_with_its_own_words(lab):
    patch(lab, {"delegate.toml": 'setup = "echo main.c:3: no such type >&2; false"'})
    define(lab, COMMITS)
    assert "main.c:3: no such type" in lab("study run cake", code=2).err


def test_a_commit_finds_an_untracked_input_and_nothing_that_an_earlier_study_left(lab):
    line = 'echo x >> left; echo "{\\"score\\": $(cat given left | wc -l)}"'
    step = f"steps.count = {{kind = 'command', inputs = ['given'], run = '''{line}'''}}"
    lab.git("tag", "first")
    lab.write("given", "x\n" * 10)
    for seed, name in enumerate(("one", "two")):
        study = f"title = 'Count'\nseeds = [{seed}]\ncommits.old = 'first'\n{step}"
        lab.write(f"studies/{name}/study.toml", study)
        lab(f"study run {name}")
        assert lab(f"study export {name}").out.splitlines()[1].startswith(f"old,{seed},11,")
