"""Small tasks, diffs and follow-ups."""

import subprocess

import pytest

from delegate.harness.config import Staffed
from delegate.harness.terms.terms import staff_of

from project import shell, summary, write
from scripts import Turns, bash, summarize


def test_a_task_is_saved_lands_with_its_work_and_is_followed_up(project):
    script = Turns([bash("echo line >> new.txt", tokens=1000), summarize(result="One more line.")])
    with project.model(script, price=100):
        assert project.json("run", "--task", "Fix the typo!")["name"] == "fix-the-typo"
        assert "already landed" in project.delegate("run", "--task", "Fix the typo!").err
        assert project.json("say", "fix-the-typo", "And the other one")["run"] == 2
    for part in ("Fix the typo!", "And the other one", "One more line.", "+line"):
        assert part in script.prompts[0]
    assert (
        project.sh("git log -2 --format=%s; git status --porcelain")
        == "And the other one\nFix the typo!"
    )
    assert project.sh("git show main:briefs/fix-the-typo.md") == "# Fix the typo!"
    assert [(run["run"], round(run["cost"], 1)) for run in project.json("ls")] == [
        (1, 0.1),
        (2, 0.1),
    ]
    assert project.delegate("logs", "fix-the-typo").out.count("Starting opencode") == 2


def test_a_brief_comes_from_standard_input_and_a_fresh_clone_can_run_it_again(project):
    script = Turns([bash("echo line >> new.txt"), summarize(result="One more line.")])
    (piped := project.outside / "brief").write_bytes(
        "\ufeff---\r\nscope: new.txt\r\n---\r\nAdd é\r\n".encode()
    )
    with project.model(script), piped.open() as source:
        project.delegate("run", "-", stdin=source)
        project.sh("rm -rf .git/delegate")
        project.delegate("run", "briefs/add-e.md", "--again")
    assert "One more line." in script.prompts[0]
    assert "+line" in script.prompts[0]


def test_the_users_later_edit_of_a_new_brief_stays_and_blocks_nothing(project):
    project.write({"briefs/new.md": "As it ran.\n"})
    project.work(name="new")
    project.write({"briefs/new.md": "Edited since.\n"})
    assert project.land("new").outcome == "landed"
    assert (
        project.sh("git show main:briefs/new.md; git status --porcelain")
        == "As it ran.\n M briefs/new.md"
    )


@pytest.mark.parametrize("then", [[], ["land"], ["discard"]])
def test_the_diff_applies_to_the_base_in_every_state(project, then):
    project.sh("git clone -q . ../copy")
    project.work("echo edited > a.txt; rm b.txt; printf 'no end' > new.sh; chmod +x new.sh")
    for command in then:
        project.delegate(command, "job")
    copy = project.root.parent / "copy"
    subprocess.run(
        ["git", "apply"], input=project.delegate("diff", "job").out, text=True, cwd=copy, check=True
    )
    assert (
        shell(copy, "cat a.txt; test -x new.sh && cat new.sh; ! ls b.txt SUMMARY.md 2>/dev/null")
        == "edited\nno end"
    )


def test_a_model_goes_with_its_agent():
    settings = Staffed(model="a/b", review_agent="codex")
    assert staff_of(settings, Staffed(), (None, None)) == (("opencode", "a/b"), ("codex", None))
    assert staff_of(settings, Staffed(agent="claude"), (None, None))[0] == ("claude", None)
    assert staff_of(Staffed(), Staffed(agent="claude"), (None, "m")) == (("claude", "m"),) * 2


def test_text_that_the_terminal_cannot_show_is_escaped(project):
    project.work()
    write(project.worktree(), {"SUMMARY.md": summary(result="Caf\u00e9")})
    project.land()
    project.variables = {"PYTHONIOENCODING": "ascii"}

    assert r"Caf\xe9" in project.delegate("show", "job").out
