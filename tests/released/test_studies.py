"""Half-run studies of the first release open and audit, and no result mixes old code with new."""

import json
from pathlib import Path

import pytest

STUDY = Path("studies/size")


def records():
    return [json.loads(line) for line in (STUDY / "records.jsonl").read_text().splitlines()]


def stored():
    return {path: path.read_bytes() for path in STUDY.rglob("*") if path.is_file()}


@pytest.mark.parametrize("sample", ["command", "chess"])
def test_a_half_run_study_opens_and_passes_the_audit(sample, enter, delegate):
    enter(f"studies/{sample}")
    before = stored()

    audit = delegate("study audit size --json").json
    status = delegate("status --json").json

    assert (audit["passed"], audit["state"]) == (True, "unfinished")
    assert ("duel.score" in audit["recomputed"]) == (sample == "chess")
    assert (status["theories"][0]["status"], status["problems"]) == ("untested", [])
    assert stored() == before


def test_the_audit_still_finds_an_old_record_that_was_edited(enter, delegate):
    enter("studies/chess")
    [record] = records()
    record["steps"]["duel"]["metrics"]["score"] = 1.0
    (STUDY / "records.jsonl").write_text(json.dumps(record) + "\n")

    assert "line 1, was changed" in delegate("study audit size --json", code=1).json["problems"][0]


def test_a_study_of_commands_goes_on_from_its_records(enter, delegate):
    enter("studies/command")
    before, registration = records(), (STUDY / "registration.json").read_bytes()

    [test] = delegate("study run size --json").json["tests"]

    assert (test["counts_as"], test["attempt"]) == ("supported", 1)
    assert test["estimate"] == pytest.approx(5.02)
    assert (records()[:3], len(records())) == (before, 6)
    assert (STUDY / "registration.json").read_bytes() == registration
    assert delegate("study audit size --json").json["passed"]


def test_a_chess_study_is_not_continued_by_other_code(enter, delegate):
    enter("studies/chess")
    before = stored()

    assert "--amend" in delegate("study run size", code=2).err
    assert stored() == before


def test_an_amended_chess_study_plays_every_game_anew_and_keeps_the_old_ones(enter, delegate):
    enter("studies/chess")
    [old], [games] = records(), (STUDY / "games").iterdir()
    played = games.read_bytes()

    amended = delegate("study run size --amend 'A new release' --json").json

    kept, *new = records()
    assert (kept, games.read_bytes()) == (old, played)
    assert sorted(record["seed"] for record in new) == [1, 2, 3]
    assert {record["registration"] for record in new} == {amended["registration"]}
    assert amended["registration"] != old["registration"]
    assert old["steps"]["duel"]["key"] not in {record["steps"]["duel"]["key"] for record in new}
    assert delegate("study audit size --json").json["passed"]
