import json
import re
import shutil
from pathlib import Path

import pytest

from delegate.research.design.registration import parse_registration
from delegate.research.evidence.records import Record, append_record
from delegate.runtime.git import Git

FIXTURE = Path(__file__).parents[3] / "fixtures/study"


def lines(change):
    def tamper(folder):
        path = folder / "records.jsonl"
        path.write_text("".join(change(path.read_text().splitlines(keepends=True))))

    return tamper


def edit_registration(folder):
    path = folder / "registration.json"
    path.write_text(path.read_text().replace('"above": 2.0', '"above": 1.0'))


def reseal_registration(folder):
    path = folder / "registration.json"
    registration = parse_registration(path.read_bytes(), "")
    registration.rule.critical = 1
    path.write_bytes(registration.sealed())


def rechain_records(folder):
    path = folder / "records.jsonl"
    text = path.read_text().replace('"score": 11.1', '"score": 99.0')
    path.unlink()
    for line in text.splitlines():
        append_record(path, Record.model_validate_json(line))


def repeat_a_cell(folder):
    path = folder / "records.jsonl"
    append_record(path, Record.model_validate_json(path.read_text().splitlines()[0]))


TAMPERINGS = {
    "edited": lines(lambda old: [old[0].replace("11.1", "99.0"), *old[1:]]),
    "first dropped": lines(lambda old: old[1:]),
    "middle dropped": lines(lambda old: old[:2] + old[3:]),
    "last dropped": lines(lambda old: old[:-1]),
    "reordered": lines(lambda old: [old[0], old[2], old[1], *old[3:]]),
    "garbled": lines(lambda old: [*old, "[1]\n"]),
    "all dropped": lambda folder: (folder / "records.jsonl").unlink(),
    "edited with new hashes": rechain_records,
    "cell repeated": repeat_a_cell,
    "registration edited": edit_registration,
    "registration edited with a new hash": reseal_registration,
    "registration removed": lambda folder: (folder / "registration.json").unlink(),
}


def test_any_change_to_the_evidence_makes_it_invalid_until_it_is_restored(lab):
    lab("study run cake")
    sound = lab.git("rev-parse", "HEAD")
    for name, tamper in TAMPERINGS.items():
        tamper(lab.study)
        assert lab("study audit cake --json", code=1).verdicts == ["invalid"], name
        assert lab("status --json").json["problems"], name
        lab.commit()
        assert lab("study audit cake --json", code=1).verdicts == ["invalid"], name
        assert lab.status()["predictions"][0]["evidence"][0]["verdict"] == "invalid", name
        assert lab("study run cake --replicate --json", code=1).verdicts == ["invalid"], name
        lab.git("reset", "--quiet", "--hard", sound)

    TAMPERINGS["edited"](lab.study)
    lab.commit()
    lab("study report cake", code=1)
    assert "**invalid**" in lab.report and "**supported**" not in lab.report
    lab.git("checkout", sound, "--", "studies")
    assert lab("study audit cake --json").verdicts == ["supported"]


def test_records_that_came_with_their_registration_are_invalid(lab):
    lab("study run cake")
    lab.git("reset", "--quiet", "--soft", "HEAD~2")
    assert "not committed before" in lab("study audit", code=1).out
    lab.commit()
    assert "not committed before" in lab("study audit", code=1).out


def test_the_audit_works_after_a_rebase_and_in_any_clone(lab, tmp_path, monkeypatch):
    lab.git("checkout", "--quiet", "-b", "side")
    lab("study run cake")
    lab.git("checkout", "--quiet", "main")
    lab.write("oven.py", "later code")
    lab.commit()
    lab.git("rebase", "--quiet", "main", "side")

    clones = {"full": [], "shallow": ["--depth=1"], "windows": ["--config=core.autocrlf=true"]}
    for name, options in clones.items():
        Git(tmp_path)("clone", "--quiet", *options, lab.root.as_uri(), name)
        monkeypatch.chdir(tmp_path / name)
        audited = lab("study audit cake --json")
        assert audited.verdicts == ["supported"]
        assert (audited.json["recomputed"], audited.json["reported"]) == ([], ["bake.score"])
        assert bool(audited.json["notes"]) == (name == "shallow")


def test_a_report_that_misstates_the_verdict_fails_the_audit(lab):
    lab.edit("above = 2", "above = 20")
    lab("study run cake")
    lab.edit("**refuted**", "**supported**", "studies/cake/report.md")
    assert "delegate study report cake" in lab("study audit", code=1).out

    lab("study report cake")
    lab("study audit")
    assert lab.git("status", "--porcelain") == ""


@pytest.mark.parametrize("figure", [" ± ", "| 11.1"], ids=["a mean", "a seed's"])
def test_a_report_that_misstates_a_result_fails_the_audit(lab, figure):
    lab("study run cake")
    text, start = lab.report, lab.report.index("\n|", lab.report.index("## Results"))
    edited = re.sub(re.escape(figure).replace(r"\ ", " +"), f"{figure}9", text[start:], count=1)
    lab.write("studies/cake/report.md", text[:start] + edited)

    assert "delegate study report cake" in lab("study audit", code=1).out


def test_a_copy_of_a_study_is_no_second_study(lab):
    lab("study run cake")
    shutil.copytree(lab.study, lab.root / "studies/twin")
    assert "belongs to the study cake" in lab("study audit twin", code=1).out


def test_files_of_the_first_format_still_open(lab):
    for name in ("registration.json", "records.jsonl"):
        shutil.copy(FIXTURE / name, lab.study)
        lab.commit()
    lab("study report cake")
    assert lab("study audit cake --json").json["tests"][0]["estimate"] == pytest.approx(10.2)


@pytest.mark.parametrize("name", ["registration.json", "records.jsonl"])
def test_a_newer_format_is_refused_by_name(lab, name):
    (lab.study / name).write_text(json.dumps({"format": 99}))
    said = lab("study audit cake", code=2).err
    assert name in said and "format 99" in said


def test_a_registration_of_the_second_format_still_opens():
    registration = parse_registration((FIXTURE / "registration-2.json").read_bytes(), "")
    assert (registration.earlier, registration.hindsight) == ({"P1": 1}, ["P1"])
    assert registration.design.tests[0].exact
