"""Bad input and setup: exit 2, the cause, the cure, and nothing created."""

import os
import shutil
import subprocess
import sys

import pytest


def files(project):
    return sorted(project.root.rglob("*"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("rm briefs/job.md", "briefs/job.md does not exist"),
        (": > briefs/job.md", "briefs/job.md is empty"),
        ("printf -- '---\\nscope: [\\n---\\nGo' > briefs/job.md", "not valid YAML"),
        ("printf -- '---\\nafter: other\\n---\\nGo' > briefs/job.md", "other, which has not"),
        ("echo 'checks = [' > delegate.toml", "delegate.toml is not valid TOML"),
        ("rm -rf .git", "git init"),
        ("rm -rf .git; git init -q", "no commits"),
        ("git switch -q --detach", "HEAD is detached"),
        ("git config user.name ''", "git config --global user.name"),
        ("mkdir -p worktrees/job", "is in the way"),
        ("git branch delegate/job", "is in the way"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_creates_nothing(project, damage, message):
    project.variables = {"GIT_CEILING_DIRECTORIES": str(project.root.parent)}
    project.sh(damage)
    before = files(project)

    assert message in project.delegate("run", "briefs/job.md", code=2).err
    assert files(project) == before


def test_without_opencode_the_cure_is_named(project, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in filter(None, map(shutil.which, ("git", "bwrap"))):
        (tmp_path / "bin" / os.path.basename(program)).symlink_to(program)  # noqa: PTH119
    project.variables = {"PATH": str(tmp_path / "bin"), "XDG_DATA_HOME": str(tmp_path)}
    before = files(project)

    assert "delegate doctor --install" in project.delegate("run", "briefs/job.md", code=2).err
    assert files(project) == before
    report = project.json("doctor", code=2)
    assert [check["name"] for check in report["checks"] if not check["ok"]] == ["opencode"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "nothing"], "`delegate ls` lists"),
        (["run", "briefs/job.md", "--cost", "0"], "--cost: input should be greater than 0"),
        (["run", "briefs/job.md", "--attempts", "2"], "no `metric`"),
        (["lands"], "Did you mean 'land'"),
    ],
)
def test_a_bad_argument_is_named(project, arguments, message):
    assert message in project.delegate(*arguments, code=2).err


def test_two_briefs_of_one_name_are_not_mixed_up(project):
    project.prepare()
    project.write({"briefs/old/Job.md": "Something else."})

    assert "both named job" in project.delegate("run", "briefs/old/Job.md", code=2).err


@pytest.mark.parametrize("arguments", [["--help"], ["ls"]])
def test_quick_commands_load_nothing_heavy(project, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "delegate", *arguments]
    done = subprocess.run(command, cwd=project.root, env=os.environ, capture_output=True, text=True)

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in loaded) == (0, True)
    assert "ls" in arguments or "pydantic" not in loaded  # It reads the journals.
    assert not loaded & {"httpx", "jinja2", "numpy", "torch"}


@pytest.mark.parametrize(
    ("after", "message"), [("y", "goes in a circle"), ("typo", "typo, which has not landed")]
)
def test_a_batch_that_cannot_be_ordered_is_refused_whole(project, after, message):
    front = "---\nafter: {}\n---\nGo."
    project.write({"briefs/x.md": front.format(after), "briefs/y.md": front.format("x")})
    before = files(project)

    assert message in project.delegate("run", "briefs", code=2).err
    assert files(project) == before
