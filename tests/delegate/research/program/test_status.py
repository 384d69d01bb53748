import shutil

import pytest

from delegate.research.layout import is_generated
from delegate.research.pages.status import render_status
from delegate.research.program.standing import status_of_prediction, status_of_theory
from delegate.research.sources.code import code_hash


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [
        ([], "untested"),
        ([None], "untested"),
        (["inconclusive", "supported"], "supported"),
        (["refuted", "inconclusive"], "refuted"),
        (["supported", "supported", "refuted"], "contested"),
        (["invalid"], "inconclusive"),
    ],
)
def test_a_prediction_stands_on_all_its_verdicts(verdicts, status):
    assert status_of_prediction(verdicts) == status


def test_a_theory_is_as_sound_as_its_weakest_prediction():
    assert status_of_theory(["supported", "supported"]) == "supported"
    assert status_of_theory(["supported", "untested"]) == "partly supported"
    assert status_of_theory(["supported", "inconclusive"]) == "inconclusive"
    assert status_of_theory(["supported", "contested", "refuted"]) == "refuted"


def test_status_follows_the_evidence(lab):
    assert "sugar: untested" in lab("status").out
    assert lab.status()["drafts"] == ["cake"]
    lab.copy_study("bold")
    lab("study run cake")
    assert "sugar: partly supported, 1 of 2 (attempts: 1; open: P2)" in lab("status").out
    assert "3 seeds" in lab("status").out

    lab.edit("above = 2", "above = 20", "studies/bold/study.toml")
    lab("study run bold")
    assert lab("status --json").json["theories"][0]["status"] == "contested"

    lab("status --write")
    assert (lab.root / "program/STATUS.md").read_text() == render_status(lab.root)
    assert "[bold](../studies/bold/report.md)" in render_status(lab.root)
    assert "did you mean `sugar`" in lab("status suger", code=2).err


def test_a_prediction_that_was_withdrawn_untested_does_not_hold_its_theory_back(lab):
    lab.copy_study("salt")
    lab.edit('"P1"', '"P2"', "studies/salt/study.toml")
    lab("study register salt")
    lab("study run cake")
    status = lab.status()
    assert (status["supported"], status["out_of"], status["attempts"]) == (1, 2, 1)
    lab.edit("  P2: So does salt.\n", "", "program/theories/sugar.md")
    assert lab.status()["status"] == "supported"


def test_removing_a_study_does_not_bury_its_refutation(lab):
    lab.edit("above = 2", "above = 20")
    lab("study run cake")
    shutil.rmtree(lab.study)
    lab.commit()
    status = lab.status()
    assert (status["status"], status["abandoned"]) == ("refuted", 1)
    assert "studies/cake was registered and is gone" in lab("study audit").err


def test_rewording_a_prediction_takes_away_its_support(lab):
    lab("study run cake")
    lab.edit("small cakes", "all cakes", "program/theories/sugar.md")
    assert lab.status()["status"] == "untested"
    assert "cake (earlier wording)" in lab("status sugar").out


def test_an_attempt_that_never_landed_is_counted_and_gives_no_support(lab):
    def attempt(command, ref):
        lab.git("checkout", "--quiet", "--detach", "main")
        lab(f"study {command} cake")
        lab.git("update-ref", f"refs/delegate/studies/cake/{ref}", "HEAD")
        lab.git("checkout", "--quiet", "main")

    attempt("register", "one-1")
    attempt("run", "two-1")
    status = lab.status()
    assert (status["status"], status["attempts"], status["abandoned"]) == ("untested", 1, 1)

    lab.git("merge", "--quiet", "--ff-only", "refs/delegate/studies/cake/two-1")
    status = lab.status()
    assert (status["status"], status["attempts"], status["abandoned"]) == ("partly supported", 1, 0)


def test_a_discarded_refutation_counts_though_its_registration_had_landed(lab):
    lab.edit("above = 2", "above = 20")
    lab("study register cake")
    for ref in ("one-1", "two-1"):
        lab.git("checkout", "--quiet", "--detach", "main")
        lab("study run cake")
        lab.git("update-ref", f"refs/delegate/studies/cake/{ref}", "HEAD")
    lab.git("checkout", "--quiet", "main")
    status = lab.status()
    assert (status["status"], status["abandoned"]) == ("refuted", 2)
    assert "in cake (abandoned or not yet landed)" in lab("status").out

    lab.git("merge", "--quiet", "--ff-only", "refs/delegate/studies/cake/two-1")
    assert "attempts: 2 (1 abandoned or not yet landed)" in lab("status").out


def test_discarding_an_attempt_does_not_make_its_results_unseen(lab):
    lab.git("checkout", "--quiet", "--detach")
    lab.edit("above = 2", "above = 10.2")
    assert lab("study run cake --json").verdicts == ["inconclusive"]
    lab.git("update-ref", "refs/delegate/studies/cake/one-1", "HEAD")
    lab.git("checkout", "--quiet", "main")

    assert lab("study run cake --json").verdicts == ["supported"]
    assert lab.status()["status"] == "inconclusive"
    assert "chosen with hindsight" in lab("status").out

    lab.git("update-ref", "-d", "refs/delegate/studies/cake/one-1")  # As in a clone.
    (test,) = lab.status()["predictions"][0]["evidence"][0]["tests"]
    assert (test["hindsight"], test["attempt"], test["counts_as"]) == (True, 2, "inconclusive")
    assert "This clone lacks 1 earlier attempt at it." in test["notes"]


def test_damaging_a_study_does_not_bury_its_refutation(lab):
    lab.copy_study("kind")
    lab("study run kind")
    lab.edit("above = 2", "above = 20")
    lab("study run cake")
    lab.write("studies/cake/records.jsonl", "no records\n" * 2000)
    lab.commit()
    assert lab.status()["status"] == "contested"
    assert "invalid in cake (refuted as first committed)" in lab("status").out


def test_next_drafts_a_brief_for_the_open_prediction(lab):
    lab("study run cake")
    assert lab("next sugar --json").json == {"brief": "briefs/sugar-p2.md", "created": True}
    text = (lab.root / "briefs/sugar-p2.md").read_text()
    assert text.startswith('---\nstudy: "sugar-p2"\n') and "So does salt." in text

    lab.write("briefs/sugar-p2.md", text + "My own words.")
    lab.write("summaries/sugar-p2.md", "# Summary")
    assert lab("next sugar --json").json["created"] is False
    assert lab.status()["related"] == ["briefs/sugar-p2.md", "summaries/sugar-p2.md"]

    lab.edit("  P2: So does salt.\n", "", "program/theories/sugar.md")
    assert "No prediction of sugar is open" in lab("next sugar", code=2).err
    lab("next sugar --prediction P1")
    assert "- cake: supported, 10.2" in (lab.root / "briefs/sugar-p1.md").read_text()


def test_a_brief_is_related_to_its_theory_as_a_run_would_read_it(lab):
    lab.write("briefs/Crème brûlée.md", "---\nstudy: studies/cake/\n---\nBake.")
    lab.write("summaries/open/creme-brulee.md", "# Summary")
    assert lab.status()["related"] == ["briefs/Crème brûlée.md", "summaries/open/creme-brulee.md"]


def test_without_theories_there_is_no_status_page(lab):
    shutil.rmtree(lab.root / "program")
    assert render_status(lab.root) is None
    assert "No theories" in lab("status --write").out


def test_only_what_delegate_writes_is_generated():
    generated = ["records.jsonl", "report.md", "games/a.pgn.gz", "figures/a.svg", "Records.JSONL"]
    for name in [*generated, "registration.json", "amended/1.json"]:
        assert is_generated(f"studies/a/{name}")
    assert is_generated("program/STATUS.md")
    assert not any(map(is_generated, ["studies/a/study.toml", "studies/report.md", "a/b/games"]))


def test_the_code_hash_of_a_commit_follows_code_and_definition_alone(lab):
    def changes_with(path, text):
        before = code_hash(lab.git, "HEAD", "cake")
        lab.write(path, text)
        lab.commit()
        return code_hash(lab.git, "HEAD", "cake") != before

    assert not changes_with("summaries/cake.md", "done")
    assert not changes_with("studies/cake/records.jsonl", "{}")
    assert not changes_with("studies/other/run.py", "pass")
    assert changes_with("studies/cake/run.py", "pass")
    assert changes_with("bake.sh", "true")
    assert changes_with("studies/cake/study.toml", "not TOML")
