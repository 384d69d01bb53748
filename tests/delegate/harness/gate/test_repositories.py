"""Repositories as they really are: other object formats, filters, attributes and settings."""

import pytest

from project import Project


@pytest.mark.parametrize(
    ("variable", "value"), [("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")]
)
def test_work_lands_on_a_moved_base_in_other_formats(
    new_git, tmp_path, monkeypatch, variable, value
):
    monkeypatch.setenv(variable, value)
    project = Project(tmp_path.resolve() / "repo")
    monkeypatch.delenv(variable)
    assert value in project.sh("git rev-parse --show-object-format --show-ref-format")
    project.configure(checks=["git status --short && test -f new.txt"])
    project.hook("pre-commit", "git diff --cached --quiet || exit 0; exit 1")
    project.work()
    project.commit({"b.txt": "moved\n"})
    assert project.land().outcome == "landed"
    assert (project.read("new.txt"), project.read("b.txt")) == ("new\n", "moved\n")
    assert project.json("show", "job")["commit"] == project.tip
    assert project.sh("git status --porcelain") == ""


def test_a_hook_declared_in_config_sends_the_work_back(new_git, project):
    project.sh(
        "git config hook.lint.event pre-commit; "
        "git config hook.lint.command 'sh -c \"! grep -l TODO *.txt\"'"
    )
    project.work("echo TODO > new.txt")
    run = project.land()
    assert "commit hook failed" in run.conversation.sent_back
    project.work("echo done > new.txt")
    assert project.land().outcome == "landed"
