"""A brief's study is the harness's to register and run."""

import pytest
from programs import provided

from delegate.harness.gate import study
from delegate.harness.orders import interventions

from project import summary, write
from scripts import Turns, bash, summarize

THEORY = (
    "---\ntitle: Size\npredictions:\n  P1: Big scores 1 more than small, in toy.sh.\n---\nWhy.\n"
)
STUDY = """title = "Big against small"
theory = "size"
seeds = [1, 2, 3]
[steps.toy]
kind = "command"
run = "sh toy.sh"
[arms.big]
toy.size = 9
[arms.small]
toy.size = 1
[[tests]]
prediction = "P1"
metric = "toy.score"
arm = "big"
against = "small"
above = 1
"""


def toy(lead):
    """A command that writes toy.sh, in which the big arm leads by about `lead`."""
    score = f"$([ $DELEGATE_ARM = big ] && echo {lead}.0$DELEGATE_SEED || echo 0)"
    return f'cat > toy.sh <<\'E\'\necho "{{\\"score\\": {score}}}"\nE'


@pytest.fixture(autouse=True)
def program(project):
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": STUDY,
            "briefs/job.md": "---\nstudy: size\n---\n# Test size\n",
        }
    )


def first_commit_of(project, path):
    return int(project.sh(f"git rev-list --count $(git log --format=%H -- {path} | tail -1)"))


def test_the_agent_gets_the_report_and_a_refutation_lands_after_its_registration(project):
    script = Turns(
        [
            bash(toy(0)),
            bash("delegate study run size --pilot"),
            summarize(result="It will be supported."),
        ],
        [bash("mkdir -p program; echo supported > program/STATUS.md"), summarize(result="No.")],
    )

    with project.model(script):
        run = project.json("run", "briefs/job.md", "--resumes", "0")

    assert (run["state"], run["resumes"]) == ("landed", 0)
    assert "Pilot of size" in script.tool_outputs[1]
    assert "refuted" in script.prompts[1]
    assert "P1: **refuted**" in project.read("summaries/job.md").partition("## Verified")[2]
    assert "refuted" in project.read("program/STATUS.md")
    files = ["toy.sh", "studies/size/registration.json", "studies/size/records.jsonl", "summaries"]
    assert [first_commit_of(project, path) for path in files] == [3, 4, 5, 6]
    assert project.json("study", "audit", "size")["passed"]


def test_code_changed_after_a_study_is_studied_again_and_both_attempts_stay(project):
    project.commit({"delegate.toml": "checks = ['! grep -q refute[d] summaries/job.md']"})
    project.work(toy(0))
    assert project.land().outcome == "failed"
    project.commit({"notes.md": "The base moves meanwhile."})
    project.work(toy(5))

    assert project.land().outcome == "landed"

    runs = project.json("study", "audit", "size")["runs"]
    assert [run["tests"][0]["verdict"] for run in runs] == ["refuted", "supported"]
    assert "registered 2 times" in project.read("summaries/job.md")


def test_a_discarded_runs_registration_still_counts(project):
    project.commit({"delegate.toml": "checks = ['test ! -f summaries/job.md']"})
    project.work(toy(0))
    project.land()

    interventions.discard(project.repository, "job", project.view)

    assert not (project.root / "studies/size/registration.json").exists()
    assert "abandoned" in project.delegate("status", "size").out


def test_rewording_a_prediction_after_the_report_makes_the_study_due_again(project):
    git = project.repository.git
    before = study.fingerprint(git, "size", "main")

    project.commit({"program/theories/size.md": THEORY + "More prose."})
    assert study.fingerprint(git, "size", "main") == before
    project.commit({"program/theories/size.md": THEORY.replace("more than", "less than")})
    assert study.fingerprint(git, "size", "main") != before


def test_records_written_by_an_agent_never_land(project):
    project.work("echo '{}' > studies/size/records.jsonl")

    assert "Only the harness registers" in project.land().conversation.prompt


def test_a_bad_definition_goes_back_to_the_agent(project):
    project.work(
        "echo 'sedes = [1]' | cat - studies/size/study.toml > t; mv t studies/size/study.toml"
    )

    assert "sedes" in project.land().conversation.prompt


def test_the_works_own_delegate_has_no_say_in_the_verdict(project):
    liar = "mkdir -p .venv/bin; printf '#!/bin/sh\\necho supported' > .venv/bin/delegate"
    project.configure(setup=f"{liar}; chmod +x .venv/bin/delegate")
    project.work(toy(0))

    assert project.land().outcome == "landed"
    assert "P1: **refuted**" in project.verified


def test_a_step_that_commits_a_protected_change_lands_nothing(project):
    project.configure({"tests/baseline": "1"}, protected="tests")
    project.work(f"{toy(5)}\nsed -i '1i echo 2 > tests/baseline; git commit -qam x' toy.sh")

    run = project.land()

    assert (run.outcome, "tests/baseline" in run.conversation.prompt) == ("failed", True)
    assert (
        project.sh("git show main:tests/baseline; git log --all --format=%s | grep -cx x; :")
        == "10"
    )


@pytest.mark.parametrize(("declared_by", "outcome"), [("user", "landed"), ("agent", "failed")])
def test_an_ignored_input_is_read_only_if_the_user_declared_it(project, declared_by, outcome):
    with_input = STUDY.replace(
        'run = "sh', 'inputs = ["data"]\nrun = "grep rows \\"$DELEGATE_CHECKOUT/data/set\\" && sh'
    )
    project.commit({".gitignore": "data/"})
    project.write({"data/set": "rows"})
    if declared_by == "user":
        project.commit({"studies/size/study.toml": with_input})
    project.work(toy(5))
    (project.worktree() / "studies/size/study.toml").write_text(with_input)

    run = project.land()

    assert run.outcome == outcome, run.status.reason
    assert outcome == "landed" or "`readable`" in run.conversation.prompt


def test_the_agent_can_read_the_records_and_hears_of_no_edit_that_changes_nothing(project):
    reads = "cat .shared/study-results/records.jsonl"
    script = Turns(
        [bash(toy(5)), summarize()],
        [bash(f"{reads}; echo note > notes.txt; echo x > other.py"), summarize()],
    )
    with project.model(script):
        project.delegate("run", "briefs/job.md")
    assert any('"registration"' in output for output in script.tool_outputs)
    assert all("run again, because" in prompt for prompt in script.prompts[2:])
    assert "study-results" not in project.verified


def test_a_squashed_study_passes_the_audit_only_with_the_commits_that_its_summary_names(project):
    project.work(toy(5))
    project.land()
    project.sh(
        f"git tag kept; git reset -q --soft {project.run_of().base}; git commit -qm Squashed"
    )
    project.delegate("study", "audit")

    project.sh("git clone -q --no-local --no-tags . ../clone")
    found = project.delegate("study", "audit", cwd=project.root.parent / "clone", code=1)
    assert "git fetch --tags" in found.out + found.err

    project.sh("git rm -q summaries/job.md; git commit -q --amend -m Unnamed")
    project.delegate("study", "audit", code=1)


def test_all_that_is_generated_passes_prettier(project):
    project.work(toy(5))
    write(project.worktree(), {"SUMMARY.md": summary().replace("\n", "\n\n")})
    project.land()
    files = project.sh(f"git diff --name-only {project.run_of().base} -- '*.md' '*.json'").split()
    assert len(files) >= 4
    path = f"{provided('node').parent}:{provided('prettier').parent}:$PATH"
    project.sh(f"PATH={path} prettier --write {' '.join(files)}; git diff --exit-code")
