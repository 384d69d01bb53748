import random
from pathlib import Path

import pytest

from delegate.research.design.registration import parse_registration
from delegate.research.design.theory import Theory
from delegate.research.evidence.precedents import Precedents
from delegate.research.evidence.records import parse_records
from delegate.research.evidence.study import StudyRun
from delegate.research.program.attempts import Attempt
from delegate.research.program.standing import standing_of
from delegate.research.statistics.levels import level_of

FIXTURE = Path(__file__).parents[3] / "fixtures/study"
REGISTRATION = parse_registration((FIXTURE / "registration.json").read_bytes(), "")
RECORD = next(parse_records((FIXTURE / "records.jsonl").read_bytes(), ""))
THEORY = Theory("sugar", "Sugar helps", REGISTRATION.design.predictions)
THRESHOLD = REGISTRATION.design.tests[0].threshold
COPY = "studies/copy/study.toml"


def cell(run, arm, seed, score):
    done = RECORD.steps["bake"].model_copy(update={"metrics": {"score": score}})
    changes = {"arm": arm, "seed": seed, "steps": {"bake": done}, "finished": f"2100-{run:03}"}
    return RECORD.model_copy(update=changes)


def status_after(gains):
    """Of a prediction whose replications each found these gains past the threshold."""
    runs = []
    precedents = Precedents(lambda: runs)
    for number, own in enumerate(gains, 1):
        seeds = StudyRun(REGISTRATION, number, []).seeds
        records = [cell(number, "plain", seed, 0) for seed in seeds]
        records += [
            cell(number, "sweet", seed, THRESHOLD + gain)
            for seed, gain in zip(seeds, own, strict=True)
        ]
        runs.append(StudyRun(REGISTRATION, number, records, precedents=precedents))
    return standing_of(THEORY, [Attempt(run, "current") for run in runs]).status


def test_all_attempts_together_spend_five_percent_and_the_first_half_of_it():
    assert level_of(1, tests=1) == pytest.approx(0.025)
    assert 0.0499 < sum(level_of(attempt, tests=1) for attempt in range(1, 10_000)) < 0.05


def test_a_null_that_is_tried_thirty_times_is_seldom_decided():
    dice = random.Random(30)
    statuses = [
        status_after([[dice.gauss() for _ in range(3)] for _ in range(30)]) for _ in range(200)
    ]
    # Judged each on its own, 53% of them would be supported and as many refuted.
    for wrong in ("supported", "refuted"):
        assert 0 < statuses.count(wrong) + statuses.count("contested") <= 0.085 * len(statuses)


def test_luck_decides_a_first_attempt_only_and_a_clear_effect_any():
    null, lucky, clear = [-1, 0, 1], [2, 3, 4], [2.99, 3, 3.01]
    assert status_after([lucky]) == "supported"
    assert status_after([null] * 3 + [lucky]) == "inconclusive"
    assert status_after([null] * 30 + [[-4, -3, -2]]) == "inconclusive"
    assert status_after([null] * 30 + [clear]) == "supported"


def test_a_later_attempt_says_what_it_faces_and_what_it_counts_as(lab):
    lab.edit("above = 2", "above = 10.2")
    lab.copy_study("copy")
    lab("study register cake")
    assert lab("study check copy --json").json["tests"][0]["level"] == pytest.approx(0.025)
    lab("study run cake")
    lab.edit("[1, 2, 3]", "[4, 5, 6]", COPY)
    assert "attempt 2 at P1, and faces a level of 1.25%" in lab("study check copy").out
    assert "attempt 2 at P1" in lab("study check cake").out

    (test,) = lab("study run copy --json").json["tests"]

    assert (test["verdict"], test["counts_as"], test["attempt"]) == ("supported", "inconclusive", 2)
    assert lab.status()["status"] == "inconclusive"
    assert "inconclusive (supported on its own)" in lab("status").out
    assert "it is attempt 2 at P1" in (lab.root / "studies/copy/report.md").read_text()
    lab("study audit")


def test_a_run_that_was_left_unfinished_is_an_attempt(lab):
    lab.hook('[ "$DELEGATE_SEED" = 1 ] || exit 1')
    lab("study run cake", code=1)
    lab.copy_study("copy")
    assert lab("study check copy --json").json["tests"][0]["attempt"] == 2
    assert lab("study check cake --json").json["tests"][0]["attempt"] == 1


RENAMED = [("bake", "cook"), ("sweet", "honey"), ("cook.sh", "./bake.sh")]
LOWER = ("above = 10.2", "above = 2")


@pytest.mark.parametrize(
    ("edits", "has_hindsight"),
    [
        ([LOWER], True),
        ([LOWER, ("[1, 2, 3]", "[3, 4, 5]")], True),
        ([LOWER, ('"P1"', '"P2"')], True),
        ([LOWER, ('"sugar"', '"other"')], True),
        ([LOWER, ('"sugar"', '"other"'), *RENAMED], True),
        ([LOWER, ("[1, 2, 3]", "[4, 5, 6]")], False),
        ([LOWER, ('"P1"', '"P2"'), ("sugar = 10", "sugar = 20")], False),
        ([], False),
    ],
)
def test_hindsight_belongs_to_the_results_that_were_seen_whatever_their_id(
    lab, edits, has_hindsight
):
    lab.write("program/theories/other.md", "---\ntitle: Other\npredictions:\n  P1: It is.\n---\n")
    lab.edit("above = 2", "above = 10.2")
    lab("study run cake")
    text = (lab.study / "study.toml").read_text()
    for old, new in edits:
        text = text.replace(old, new)
    lab.write(COPY, text)
    if len(edits) < 3:
        assert ("cake has shown results" in lab("study check copy").out) == has_hindsight

    (test,) = lab("study run copy --json").json["tests"]

    assert test["hindsight"] == has_hindsight
    assert (test["counts_as"] == "supported") == (bool(edits) and not has_hindsight)


def test_a_lucky_later_attempt_is_no_first_attempt_at_a_new_prediction(lab):
    lab.edit("above = 2", "above = 10.2")
    lab("study run cake")
    lab.edit("[1, 2, 3]", "[4, 5, 6]")
    lab("study run cake --amend again")
    lab.copy_study("copy")
    lab.edit('"P1"', '"P2"', COPY)
    assert lab("study run copy --json").verdicts == ["supported"]
    assert [each["status"] for each in lab.status()["predictions"]] == ["inconclusive"] * 2


SAME_WORDS = "sugar raises the score  of small cakes"


@pytest.mark.parametrize(
    ("wording", "edits", "attempt"),
    [
        (SAME_WORDS, [('"P1"', '"P2"')], 2),
        (SAME_WORDS, [('"P1"', '"P2"'), ("sugar = 10", "sugar = 20")], 2),
        (SAME_WORDS, [('"P1"', '"P2"'), ('"sugar"', '"other"')], 2),
        (SAME_WORDS, [('"P1"', '"P2"'), ('"sugar"', '"other"'), ("sugar = 10", "sugar = 20")], 1),
        ("So does salt.", [('"P1"', '"P2"')], 1),
    ],
)
def test_a_prediction_that_is_restated_keeps_its_attempts(lab, wording, edits, attempt):
    lab("study run cake")
    lab.edit("So does salt.", wording, "program/theories/sugar.md")
    lab.write("program/theories/other.md", f"---\ntitle: O\npredictions:\n  P2: {wording}\n---\n")
    lab.copy_study("copy")
    for old, new in [("[1, 2, 3]", "[4, 5, 6]"), *edits]:
        lab.edit(old, new, COPY)
    assert lab("study check copy --json").json["tests"][0]["attempt"] == attempt
    assert lab("study run copy --json").json["tests"][0]["attempt"] == attempt
