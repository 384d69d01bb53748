from delegate.research.command import CommandStep
from delegate.research.pages.status import render_status
from delegate.research.steps import Result

MIX = """[steps.mix]
kind = "command"
shared = true
run = "echo $DELEGATE_SEED > $DELEGATE_OUT/dough; echo {}"
[steps.bake]"""


def evidence(lab):
    return lab.status()["predictions"][0]["evidence"]


def test_evidence_is_marked_once_its_code_has_changed(lab):
    lab("study run cake")
    lab.write("README.md", "Prose is no code.")
    lab.copy_study("other")
    lab.commit()
    assert not evidence(lab)[0]["older_code"] and "older code" not in render_status(lab.root)

    for path in ("bake.sh", "studies/cake/oven.py"):
        lab.write(path, "changed")
        lab.commit()
        assert evidence(lab)[0]["older_code"]
        assert "From older code" in lab("status").out
        assert "| from older code |" in render_status(lab.root)
        lab.git("revert", "--no-edit", "HEAD")
    assert not evidence(lab)[0]["older_code"]


def test_studies_that_rest_on_the_same_artifacts_name_each_other(lab):
    lab.edit("[steps.bake]", MIX)
    for name, old, new in (("pie", "above = 2", "above = 1"), ("tart", "[1, 2, 3]", "[4, 5, 6]")):
        lab.copy_study(name)
        lab.edit(old, new, f"studies/{name}/study.toml")
    for name in ("cake", "pie", "tart"):
        lab(f"study run {name}")

    assert [each["tests"][0]["shared"] for each in evidence(lab)] == [
        {"bake": ["pie"], "mix": ["pie"]},
        {"bake": ["cake"], "mix": ["cake"]},
        {},
    ]
    for page in (render_status(lab.root), (lab.root / "studies/pie/report.md").read_text()):
        assert "Not independent: shares bake, mix with cake." in page


def test_a_records_warning_stands_beside_the_verdict(lab, monkeypatch):
    def run(step, job):
        return Result({"score": job.seed * len(job.arm) ** 2}, warnings=["The oven | smoked."])

    monkeypatch.setattr(CommandStep, "run", run)
    lab("study run cake")
    assert evidence(lab)[0]["tests"][0]["warnings"] == ["bake, 3 seeds: The oven | smoked."]
    for page in (render_status(lab.root), lab.report):
        (row,) = (line for line in page.splitlines() if "minus plain is above 2 |" in line)
        assert r"The oven \| smoked." in row


def test_the_report_shows_what_each_arms_rules_resolved_to(lab, monkeypatch):
    def run(step, job):
        settings = {"oven": "gas", "minutes": 30 + step.params["sugar"], "tin": min(job.seed, 2)}
        return Result({"score": job.seed * len(job.arm) ** 2}, settings=settings)

    monkeypatch.setattr(CommandStep, "run", run)
    lab("study run cake")
    assert '`oven = "gas"`, `tin = 1 or 2`\n' in lab.report
    assert "in **sweet**: `params.sugar = 10`, `minutes = 40`" in lab.report
    assert "in **plain**: `params.sugar = 0`, `minutes = 30`" in lab.report
