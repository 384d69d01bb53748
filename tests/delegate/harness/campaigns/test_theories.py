"""A campaign that tests a theory, and the time that its studies may take."""

import re

import pytest

from delegate.harness.backends.scripted import Reply

from scripts import Turns, bash, finish

THEORY = "---\ntitle: Size\npredictions:\n  P1: The score is above 1.\n---\nWhy.\n"
STUDY = """title = "Score"
theory = "size"
seeds = [{seeds}]
steps.toy = {{kind = "command", run = '''{slow}echo "{{\\"score\\": 5.$DELEGATE_SEED}}"'''}}
tests = [{{prediction = "{key}", metric = "toy.score", above = {above}}}]
"""


@pytest.fixture(autouse=True)
def checked(project):
    project.configure(checks=["! grep -s broken notes"])


def test_a_theory_is_tested_and_an_agents_predictions_are_marked_and_committed_first(project):
    project.commit({"program/theories/size.md": THEORY})

    def script(request):
        asked = request.prompts[0]
        if found := re.search(r"# Test (P\d) of size.*?study new (\S+)", asked, re.S):
            terms = {"P1": ("1, 2, 3", 1), "P2": ("4, 5, 6", 9)}[found[1]]
            text = STUDY.format(seeds=terms[0], key=found[1], above=terms[1], slow="")
            write = Reply(
                tool="write",
                arguments={"filePath": f"studies/{found[2]}/study.toml", "content": text},
            )
            return Turns([write, finish("Prepare")], [finish(f"Test {found[1]}")])(request)
        if "P2, refuted" in asked:
            return Turns([finish("Nothing more", "partial")])(request)
        add = "sed -i 's/^  P1.*/&\\n  P2: It is above 9./' program/theories/size.md"
        mark = "sed -i 's/above 9./& (Proposed by an agent.)/' program/theories/size.md"
        return Turns([bash(add), finish("Propose")], [bash(mark), finish("Propose")])(request)

    with project.model(script):
        facts = project.json("campaign", "size", "--hours", "1")
    outcomes = [idea["outcome"] for idea in facts["ideas"]]
    assert outcomes == ["landed", "landed", "landed", "given up"]
    assert facts["ended_by"] == "nothing open"
    page = project.read("summaries/campaigns/size.md")
    assert "**P1 is supported**" in page
    assert "**P2 is refuted**" in page
    assert "Proposed by an agent" in page
    assert "Proposed by an agent" in project.read("program/STATUS.md")
    first = project.sh("git log --reverse --format=%s -- studies/size-p1 summaries/size-idea-1.md")
    assert first.splitlines()[::3] == ["Prepare", "Test P1"]
    project.delegate("study", "audit")


def test_a_study_that_overruns_is_stopped_and_counted(project):
    text = STUDY.format(
        seeds="1, 2, 3", key="P1", above=1, slow="[ $DELEGATE_SEED = 1 ] || sleep 600; "
    )
    brief = "---\nstudy: size\nlimits: {study_minutes: 0.15}\n---\nTest it."
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": text,
            "briefs/job.md": brief,
        }
    )
    project.work("true")
    run = project.land()
    assert (run.outcome, "was stopped after" in run.status.reason) == ("limit", True)
    assert project.json("status", "size")["attempts"] == 1


def test_a_study_whose_first_seeds_show_that_it_cannot_fit_is_stopped_early(project):
    seeds = ", ".join(map(str, range(1, 900)))
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": STUDY.format(
                seeds=seeds, key="P1", above=1, slow="sleep 1; "
            ),
            "briefs/job.md": "---\nstudy: size\nlimits: {study_minutes: 4}\n---\nTest it.",
        }
    )
    project.work("true")
    assert "as it needs about" in project.land().status.reason


def test_a_study_that_cannot_fit_is_never_registered(project):
    label = 'steps.toy = {kind = "label", positions = 1_000_000_000, depth = 20}'
    text = re.sub(
        "steps.toy.*", label, STUDY.format(seeds="1, 2, 3", key="P1", above=9, slow="")
    ).replace("toy.score", "toy.games")
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": text,
            "briefs/job.md": "---\nstudy: size\n---\nGo.",
        }
    )
    project.work("true")
    assert "Make it smaller" in project.land().status.reason
    assert project.sh("git for-each-ref refs/delegate/studies") == ""
