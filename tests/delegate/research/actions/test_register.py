import json
import shutil

import pytest

from delegate.research.actions.register import read_study
from delegate.research.checkout import Checkout
from delegate.research.command import CommandStep

STOP_AT_SEED_2 = '[ "$DELEGATE_SEED" != 2 ] || exit 1'


def test_a_registration_holds_the_defaults_and_the_wording(lab):
    first = lab("study register cake --json").json
    design = json.loads((lab.study / "registration.json").read_text())["design"]

    assert design["predictions"] == {"P1": "Sugar raises the score of small cakes."}
    assert design["unit"] == "seeds"
    assert design["arms"]["sweet"]["bake"]["shared"] is False
    assert lab.calls == []

    lab.edit("sugar = 0", "sugar = 0  # a comment\nshared = false")
    assert lab("study register cake --amend needless --json").json == first | {"created": False}


def test_check_names_a_default_that_has_changed_since_registration(lab, monkeypatch):
    lab("study register cake")
    assert "Defaults have changed" not in lab("study check cake").out
    try:
        with monkeypatch.context() as later_release:
            later_release.setattr(CommandStep.model_fields["timeout_minutes"], "default", 7)
            CommandStep.model_rebuild(force=True)
            assert "bake.timeout_minutes: was null, now 7" in lab("study check cake").out
            assert not lab("study register cake --json").json["created"]
    finally:
        CommandStep.model_rebuild(force=True)


def test_check_gives_the_reason_why_a_study_is_not_run(lab):
    lab.edit("seeds =", 'not_run = "It needs an oven."\nseeds =')
    assert "marked as not run: It needs an oven." in lab("study check cake").out


@pytest.mark.parametrize(
    ("path", "old", "new", "difference"),
    [
        ("studies/cake/study.toml", "above = 2", "above = 1", "tests.1.above: was 2.0, now 1.0"),
        ("studies/cake/study.toml", "[1, 2, 3]", "[1, 2, 3, 4]", "seeds: was [1, 2, 3], now"),
        ("studies/cake/study.toml", "= 10", "= 11", "sweet.bake.params.sugar: was 10, now 11"),
        ("program/theories/sugar.md", "small", "large", "predictions.P1: was"),
    ],
)
def test_a_change_after_registration_is_refused_with_the_difference(
    lab, path, old, new, difference
):
    lab("study register cake")
    lab.edit(old, new, path)
    assert difference in lab("study run cake", code=2).err
    assert difference in lab("study check cake").out
    assert lab.calls == []


def test_an_existing_file_is_an_input_by_its_hash(lab):
    lab.write(".gitignore", "flour/\n")
    lab.write("flour/sack", "wheat")
    lab.edit("sugar = 0", 'sugar = 0\ninputs = ["flour"]')
    lab("study register cake")
    lab.write("flour/sack", "rye")
    assert "inputs.flour: was" in lab("study run cake", code=2).err


def test_an_amendment_keeps_the_refutation_in_sight(lab):
    lab.edit("above = 2", "above = 20")
    lab("study run cake")
    lab.edit("above = 20", "above = 5")
    lab("study run cake --amend", " ", code=2)

    assert lab("study run cake --json --amend", "20 was too bold").verdicts == ["supported"]

    assert len(lab.calls) == 6
    assert len(lab.records) == 12
    for words in ("20 was too bold", "**refuted**", "**supported**", "was 20.0, now 5.0"):
        assert words in lab.report
    status = lab.status()
    assert (status["status"], status["attempts"], status["amended"]) == ("refuted", 2, 1)
    assert lab.git("status", "--porcelain") == ""
    lab("study audit cake")


def test_a_threshold_amended_to_fit_the_results_gives_no_support_until_it_is_replicated(lab):
    lab.edit("above = 2", "above = 10.2")
    assert lab("study run cake --json").verdicts == ["inconclusive"]
    shutil.rmtree(lab.root / ".git/delegate/store")  # Measuring again gives the same figures.
    lab.edit("above = 10.2", "above = 2")
    ran = lab("study run cake --json --amend lower")
    assert (ran.verdicts, ran.json["tests"][0]["hindsight"]) == (["supported"], True)
    assert "cannot support it" in ran.err and "cannot support it" in lab.report
    assert "**supported** | 3 seeds; chosen with hindsight |" in lab.report
    assert "chosen with hindsight" in lab("status").out
    assert lab.status()["status"] == "inconclusive"

    assert not lab("study run cake --replicate --json").json["tests"][0]["hindsight"]
    assert lab.status()["status"] == "partly supported"
    lab("study audit cake")


SALT = '\n[[tests]]\nprediction = "P2"\nmetric = "bake.score"\narm = "plain"\nabove = 0\n'


def test_hindsight_is_any_easier_or_other_question_put_to_seeds_that_have_run(lab):
    lab.edit("above = 2", f"above = 2{SALT}")
    lab("study run cake")
    checkout = Checkout.around(lab.root)
    (first,) = read_study(checkout, "cake").runs

    def has_hindsight(old, new, path="studies/cake/study.toml"):
        lab.edit(old, new, path)
        lab("study register cake --amend changed")
        study = read_study(checkout, "cake")
        lab.git("reset", "--quiet", "--hard", "HEAD^")
        assert study.registrations[0] == first.registration != study.registrations[-1]
        return study.runs[-1].findings[0].hindsight

    assert has_hindsight('against = "plain"', "")
    assert has_hindsight("[1, 2, 3]", "[1, 2, 3, 4]")
    assert has_hindsight(SALT, "")  # With one test fewer, the interval is narrower.
    assert has_hindsight('"P2"', '"P1"')
    assert has_hindsight("small cakes", "all cakes", "program/theories/sugar.md")
    assert not has_hindsight("[1, 2, 3]", "[4, 5, 6]")
    assert not has_hindsight("above = 0", "above = 1")
    assert not has_hindsight("bake.sugar = 10", "bake.sugar = 20")


def test_fixing_a_test_that_measured_nothing_is_no_hindsight(lab):
    lab.edit("bake.score", "bake.scor")
    lab("study run cake", code=1)
    lab.edit("bake.scor", "bake.score")
    lab("study run cake --amend typo")
    assert lab.status()["status"] == "partly supported"


def test_a_study_stays_on_the_code_that_it_started_with(lab):
    lab.hook(STOP_AT_SEED_2)
    lab("study run cake", code=1)
    lab.hook("")
    lab.edit("some chatter", "other chatter", "bake.sh")

    assert "the code has changed in `bake.sh`" in lab("study run cake", code=2).err
    assert len(lab.calls) == 6

    lab.git("checkout", "bake.sh")
    lab.write("README.md", "Prose is no code.")
    lab.commit()
    lab("study run cake")
    assert len(lab.calls) == 8


def test_an_amendment_starts_again_on_new_code(lab):
    lab.hook(STOP_AT_SEED_2)
    lab("study run cake", code=1)
    lab.hook("")
    lab.write("helper.py", "an untracked source file")
    shutil.rmtree(lab.root / ".git/delegate/store")
    assert "the code has changed" in lab("study run cake", code=2).err

    lab("study run cake --amend fixed")

    assert len({record["code"] for record in lab.records[6:]}) == 1
    assert lab.records[0]["code"] != lab.records[6]["code"]
    assert len(lab.records) == 12


def test_code_that_changes_under_a_running_step_is_noticed(lab):
    lab.hook("echo new > oven.py")
    assert "`oven.py`" in lab("study run cake", code=2).err
    lab.hook("")
    assert "`oven.py`" in lab("study run cake", code=2).err

    (lab.root / "oven.py").unlink()
    lab("study run cake")
    assert lab.calls.count("sweet 1") == 2


def test_a_study_may_say_what_its_code_is(lab):
    lab.edit("seeds =", 'code = ["bake.sh"]\nseeds =')
    lab.hook("echo $DELEGATE_SEED > unrelated.py")
    lab("study run cake")


def test_removing_a_registration_does_not_give_a_fresh_start(lab):
    lab("study register cake")
    lab.git("rm", "--quiet", "studies/cake/registration.json")
    lab.commit()
    assert "registration.json is gone" in lab("study run cake", code=1).err
