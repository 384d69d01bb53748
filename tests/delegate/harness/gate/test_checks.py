"""The checks see the commit, the whole commit and nothing but the commit."""

import os
import re
import sys

import pytest

from delegate.runtime.errors import SetupError


def test_a_failed_check_goes_back_with_its_output(project):
    project.configure(checks=["true", "echo 3 tests broke; exit 7"])
    project.work()

    run = project.land()

    assert run.outcome == "failed"
    assert "exit code 7" in run.conversation.prompt
    assert "```\n3 tests broke\n```" in run.conversation.prompt
    assert "Nothing has landed" in project.read("summaries/open/job.md")
    assert project.sh("git status --porcelain") == ""


def test_checks_run_on_the_very_commit_that_lands(project):
    project.configure(checks=["echo seen $(git rev-parse HEAD)"])
    project.work()

    project.land()

    assert f"seen {project.tip}" in project.said


def test_code_that_git_ignores_does_not_pass_the_checks(project):
    project.configure({".gitignore": "data/\n"}, checks=["test -f training/data/x.py"])
    project.work("mkdir -p training/data; touch training/data/x.py")

    run = project.land()

    assert run.outcome == "failed"
    assert "git ignores `training/`" in run.conversation.prompt


def test_nothing_of_the_users_lies_above_the_checks(project):
    project.configure(checks=["pwd"])
    project.work()

    project.land()

    (where,) = (line for line in project.said if line.startswith("/"))
    assert not where.startswith(str(project.root))


def test_no_check_passes_by_what_an_earlier_one_rewrote(project):
    project.configure(checks=["echo fixed > a.txt", "grep -q fixed a.txt"])
    project.work()

    assert project.land().outcome == "failed"


def test_a_hanging_check_is_ended_with_all_it_started(project):
    lock = project.outside / "lock"
    check = f'env -i setsid flock "{lock}" sleep 600 & sleep 600'
    project.configure(checks=[check], writable=[str(project.outside)], **{"limits.minutes": 0.04})
    project.work()

    assert "did not finish within 0.04 minutes" in project.land().conversation.prompt
    project.sh(f'test -f "{lock}" && flock -n "{lock}" true')


def test_a_failing_commit_hook_goes_back_with_its_output(project):
    project.commit({"hooks/pre-commit": "#!/bin/sh\necho no tabs please; exit 1\n"})
    project.sh("chmod +x hooks/*; git commit -qam mode; git config core.hooksPath hooks")
    project.work("printf '#!/bin/sh\\n' > hooks/pre-commit")

    run = project.land()

    assert run.outcome == "failed"
    assert "no tabs please" in run.conversation.prompt


def test_a_hook_cannot_smuggle_a_protected_change(project):
    project.configure(protected=["b.txt"])
    project.hook("pre-commit", "echo x > b.txt; git add b.txt")
    project.work()

    assert project.land().outcome == "landed"
    assert project.sh("git diff --name-only main^") == "new.txt\nsummaries/job.md"


def test_a_failed_setup_names_the_command_and_shows_its_output(project):
    project.configure(setup=["echo no such package; false"])

    with pytest.raises(SetupError, match=r"(?s)exit code 1\.\nno such package.*delegate\.toml"):
        project.prepare()


def test_the_users_virtualenv_is_neither_used_nor_repointed(project, monkeypatch):
    venv = project.root.parent / "venv"
    project.sh(f'"{sys.executable}" -m venv --without-pip "{venv}"')
    (next(venv.glob("lib/*/site-packages")) / "editable.pth").write_text(f"{project.root}/src")
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(venv))
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{project.root}/src")
    apart = f'! env | grep -F "{venv}" && test "$(printenv PWD)" = "$(pwd -P)"'
    project.configure(
        {"src/lib.py": "VALUE = 'old'"},
        setup=[apart, f'"{sys.executable}" -m venv --without-pip .venv'],
        checks=["python -c \"import lib; assert lib.VALUE == 'new'\""],
    )
    project.work("echo \"VALUE = 'new'\" > src/lib.py")

    assert project.land().outcome == "landed"


def test_a_shared_cargo_target_cannot_vouch_for_broken_code(project, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(project.root.parent / "target"))
    manifest = '[package]\nname = "x"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
    # Older than the user's build, which is how cargo comes to call a broken copy fresh.
    check = "touch -t 200001010000 src/lib.rs; cargo check --offline"
    project.configure({"Cargo.toml": manifest, "src/lib.rs": ""}, checks=[check])
    project.sh("cargo check --offline -q; git add -A; git commit -qm lock")
    project.work("echo 'not rust' > src/lib.rs")

    assert "could not compile" in project.land().conversation.prompt


def test_every_line_of_a_check_must_succeed(project):
    project.configure(checks=["echo why; false\ntrue"])
    project.work()

    assert re.search("exit code 1.*\nwhy$", project.land().status.reason)


def test_another_branch_without_the_config_does_not_lift_the_checks(project):
    project.sh("git branch old")
    project.configure(checks=["false"])
    project.work()
    project.sh("git switch -q old")

    assert project.land().outcome == "failed"


@pytest.mark.parametrize("has_hook", [False, True])
def test_a_commit_that_git_cannot_sign_is_not_the_agents_to_mend(project, has_hook):
    if has_hook:
        project.hook("pre-commit", "true")
    project.work()
    project.sh("git config commit.gpgsign true; git config gpg.program false")

    with pytest.raises(SetupError, match="failed to sign"):
        project.land()


def test_setup_can_fetch_submodules_and_a_sparse_checkout_hides_nothing(project):
    project.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib")
    setup = ["git -c protocol.file.allow=always submodule update --init"]
    project.configure({"far/x": ""}, setup=setup, checks=["test -f lib/a.txt -a -f far/x"])
    project.sh("git sparse-checkout set briefs")
    project.work()

    assert project.land().outcome == "landed"
