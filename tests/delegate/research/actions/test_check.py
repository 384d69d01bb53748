import pytest

STUDY, THEORY = "studies/cake/study.toml", "program/theories/sugar.md"


@pytest.mark.parametrize(
    ("path", "old", "new", "key", "cure"),
    [
        (STUDY, "seeds =", "seed =", "seed", "did you mean `seeds`"),
        (STUDY, '"sugar"', '"suger"', "theory", "did you mean `sugar`"),
        (STUDY, '"command"', '"comand"', "kind", "did you mean `command`"),
        (STUDY, "kind =", "knid =", "steps.bake", "`knid`"),
        (STUDY, "run =", "runn =", "runn", "did you mean `run`"),
        (STUDY, "bake.sugar", "bak.sugar", "arms.sweet.bak", "did you mean `bake`"),
        (STUDY, "bake.sugar", "bake.suger", "arms.sweet.bake.suger", "did you mean `sugar`"),
        (STUDY, "above", "abov", "test 1: abov", "did you mean `above`"),
        (STUDY, '"P1"', '"p1"', "prediction", "did you mean `P1`"),
        (STUDY, 'arm = "sweet"', 'arm = "swet"', "arm", "did you mean `sweet`"),
        (STUDY, 'arm = "sweet"', "", "arm", "the arms are `sweet`, `plain`"),
        (STUDY, '"plain"', '"plian"', "against", "did you mean `plain`"),
        (STUDY, "bake.score", "baek.score", "metric", "did you mean `bake`"),
        (STUDY, "sugar = 0", 'inputs = ["bake.shh"]', "inputs", "neither a step nor a path"),
        (STUDY, "sugar = 0", 'inputs = ["bake"]', "steps.bake", "circle"),
        (STUDY, "sugar = 0", 'arms = ["swet"]', "steps.bake.arms", "did you mean `sweet`"),
        (STUDY, "bake.sugar", "bake.params.sugar", "params.sugar", "one way"),
        (STUDY, "sugar = 0", "seed = 1", "seed", "Remove the key"),
        (STUDY, "sugar = 0", "sugar = 2024-01-01", "date", "quote"),
        (STUDY, "seeds =", 'code = ["src"]\nseeds =', "code", "not in the repository"),
        (STUDY, "[1, 2, 3]", "[1, 2]", "seeds", "at least 3"),
        (STUDY, "[1, 2, 3]", "[1, 2, 2]", "seeds", "twice"),
        (STUDY, "[1, 2, 3]", '[1, 2]\nunit = "games"', "seeds", "one seed"),
        (STUDY, "above = 2", "above = 2\nexpect = 1", "expect", "predicted side"),
        (THEORY, "predictions:", "prediction:", "prediction", "did you mean `predictions`"),
        (THEORY, "title:", "titel:", "titel", "did you mean `title`"),
        (THEORY, "So does salt.", "", "P2", "Write a sentence"),
        (THEORY, "---\n", "", "front matter", "Start it with"),
    ],
)
def test_a_typo_gets_file_key_and_cure_before_anything_runs(lab, path, old, new, key, cure):
    lab.edit(old, new, path)
    said = lab("study run cake", code=2).err
    assert path in said and key in said and cure in said
    assert lab.calls == []
    assert not (lab.study / "registration.json").exists()


@pytest.mark.parametrize(
    "edits",
    [
        [("above = 2", "")],
        [("above = 2", "above = 2\nbelow = 3")],
        [("above = 2", "above = -inf")],
        [('against = "plain"', 'against = "sweet"')],
        [("bake.sugar = 10", ""), ("sugar = 0", "shared = true")],
        [("bake.score", "bake."), ("above = 2", "above = 0")],
    ],
)
def test_a_test_that_cannot_fail_is_refused(lab, edits):
    for old, new in edits:
        lab.edit(old, new)
    assert STUDY in lab("study check cake", code=2).err


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("bake.suger = 1", "pilot.bake.suger: unknown key; did you mean `sugar`"),
        ("bake.timeout_minute = 1", "did you mean `timeout_minutes`"),
        ("bake.timeout_minutes = 0", "as a pilot: steps.bake in arm sweet: timeout_minutes"),
        ('bake.inputs = ["flour"]', "neither a step nor a path"),
    ],
)
def test_check_finds_a_fault_in_the_pilots_overrides(lab, override, said):
    lab.edit("[[tests]]", f"[pilot]\n{override}\n[[tests]]")
    assert said in lab("study check cake", code=2).err


@pytest.mark.parametrize("study", ["../up", "a b", "", "caek"])
def test_an_id_that_names_no_study_is_refused(lab, study):
    for command in ("check", "register", "run", "report", "audit"):
        lab(f"study {command}", study, code=2)


def test_check_gives_the_detectable_effect_and_warns_of_low_power(lab):
    lab.edit("above = 2", "above = 2\nexpect = 4\nspread = 2")
    foreseen = lab("study check cake --json").json
    (test,) = foreseen["tests"]

    # Tables give 3.26 standard deviations for three pairs, at 5% on both sides and 80% power.
    assert test["detectable"] == pytest.approx(2 * 3.26, abs=0.02)
    assert test["detectable_value"] == pytest.approx(2 + test["detectable"])
    assert "only 18% of the time" in foreseen["warnings"][0]
    assert "6.53 past the threshold" in lab("study check cake").out
    assert not (lab.root / ".git/delegate").exists()


def test_a_pilot_tells_check_the_time_and_the_spread(lab):
    lab.edit("[1, 2, 3]", "[1, 2, 3, 4, 5, 6]")
    assert lab("study check cake --json").json["seconds"] is None
    assert "standard deviations" in lab("study check cake").out

    values = lab("study run cake --pilot --json").json["tests"][0]["values"]

    foreseen = lab("study check cake --json").json
    assert foreseen["seconds"] > 0
    assert 0 < foreseen["tests"][0]["spread"] < max(values) - min(values)


def test_a_new_study_passes_check_and_fails_until_it_is_written(lab):
    assert lab("study new pie --json").json["written"] == [
        "program/theories/pie.md",
        "studies/pie/study.toml",
    ]
    assert "placeholder" in lab("study check pie").out
    for command in ("register", "run"):
        assert "P1 is still the template's placeholder" in lab(f"study {command} pie", code=2).err
    assert not (lab.root / "studies/pie/registration.json").exists()
    assert "Replace this line" in lab("study run pie --pilot", code=1).out
    assert "exists already" in lab("study new pie", code=2).err
    assert "did you mean `sugar`" in lab("study new tart --theory suger", code=2).err
    assert lab("study new tart --theory sugar --json").json["written"] == [
        "studies/tart/study.toml"
    ]


def test_check_takes_the_spread_from_earlier_records_before_a_guess(lab):
    lab("study run cake")
    lab.copy_study("next")
    path = "studies/next/study.toml"
    lab.edit("[1, 2, 3]", "[4, 5, 6]", path)

    def spread():
        (test,) = lab("study check next --json").json["tests"]
        return test["spread"], test["spread_from"]

    recorded = pytest.approx(0.1), "the records of cake (3 seeds)"
    assert spread() == recorded
    lab.edit("above = 2", "above = 2\nspread = 0.001", path)
    assert spread() == recorded
    lab.edit("bake.sugar = 10", "bake.sugar = 11", path)
    assert spread() == recorded
    lab.edit("spread = 0.001", "spread = 3", path)
    assert spread() == (3, "`spread`")


def test_a_new_study_tests_the_prediction_that_it_is_named_after(lab):
    theory = "---\ntitle: Salt\npredictions:\n  P1: A pinch helps.\n  P2: A cup harms.\n---\n"
    (lab.root / "program/theories/salt.md").write_text(theory)
    lab("study new salt-p2 --theory salt")
    assert 'prediction = "P2"' in (lab.root / "studies/salt-p2/study.toml").read_text()


def test_a_new_study_gets_seeds_that_the_theory_has_not_used(lab):
    lab("study run cake")
    lab("study run cake --replicate")
    for name, seeds in (("tart", "[4, 5, 6, 7, 8, 9]"), ("flan", "[10, 11, 12, 13, 14, 15]")):
        lab(f"study new {name} --theory sugar")
        assert f"seeds = {seeds}" in (lab.root / f"studies/{name}/study.toml").read_text()
