"""Landing never harms what the user has in their checkout."""

import pytest

from delegate.harness.orders import interventions
from delegate.runtime.errors import InputError

from project import shell, wait_for


def test_work_lands_as_one_commit_on_the_newest_base(project):
    project.commit({"delegate.toml": 'checks = ["test -f new.txt -a -f later.txt"]'})
    project.work("echo new > new.txt; rm b.txt; chmod +x a.txt")
    project.commit({"later.txt": "by the user"})
    before = project.tip

    assert project.land().outcome == "landed"

    assert project.sh("git rev-parse main^@") == before
    changes = project.sh("git diff --name-status main^ main").split()
    assert changes == ["M", "a.txt", "D", "b.txt", "A", "new.txt", "A", "summaries/job.md"]
    assert project.sh("git status --porcelain") == ""
    assert not project.worktree().exists()
    assert project.sh("git branch --format='%(refname:short)'") == "main"
    assert len(project.sh("git worktree list").splitlines()) == 1


def test_a_link_never_replaces_the_users_ignored_folder(project):
    project.commit({".gitignore": "data/\n"})
    project.write({"data/night.bin": "precious"})
    project.work("ln -s /somewhere data")

    run = project.land()

    assert (run.outcome, "data" in run.status.reason) == ("ready", True)
    assert project.read("data/night.bin") == "precious"


@pytest.mark.parametrize("ignored", [True, False])
def test_an_ignored_or_untracked_file_is_never_overwritten(project, ignored):
    project.work()
    project.write({"new.txt": "mine", ".gitignore": "new.txt" if ignored else ""})

    run = project.land()

    assert (run.outcome, "new.txt" in run.status.reason) == ("ready", True)
    assert project.read("new.txt") == "mine"


def test_unrelated_edits_stay_as_they_were_and_out_of_the_commit(project):
    project.work()
    project.sh("echo staged > a.txt; git add a.txt; echo more >> a.txt; echo x > b.txt; touch u")
    before = project.sh("git status --porcelain; git diff; git diff --cached")

    assert project.land().outcome == "landed"

    assert project.sh("git status --porcelain; git diff; git diff --cached") == before
    assert project.sh("git show main:a.txt") == "one"


@pytest.mark.parametrize("edit", ["echo mine > a.txt", "echo mine > a.txt; git add .", "rm a.txt"])
def test_overlapping_edits_hold_the_run_until_they_are_gone(project, edit):
    project.configure(checks=["echo checked"])
    project.sh("git config merge.autoStash true")
    project.work("echo theirs > a.txt")
    project.sh(edit)
    before = project.tip, project.sh("git status --porcelain; git diff HEAD")

    run = project.land()

    assert (run.outcome, "`a.txt`" in run.status.reason) == ("ready", True)
    assert (project.tip, project.sh("git status --porcelain; git diff HEAD")) == before
    assert project.sh("git stash list") == ""
    project.sh("git reset -q --hard")
    assert project.land().outcome == "landed"
    assert project.said.count("checked") == 1  # The same commit was not checked twice.


def test_a_base_that_is_not_checked_out_still_moves(project):
    project.work("echo theirs > a.txt")
    project.sh("git switch -qc elsewhere; echo mine > a.txt")

    assert project.land().outcome == "landed"

    assert project.sh("git show main:a.txt") == "theirs"
    assert project.sh("git branch --show-current") == "elsewhere"
    assert project.read("a.txt") == "mine\n"


def test_a_base_checked_out_in_another_worktree_moves_with_its_files(project):
    project.work()
    project.sh("git switch -qc elsewhere; git worktree add -q ../other main")

    assert project.land().outcome == "landed"

    assert shell(project.root.parent / "other", "git status --porcelain; cat new.txt") == "new"


def test_a_base_that_moves_during_the_checks_is_checked_again(project):
    move = f'cd "{project.root}"; touch moved; git add moved; git commit -qm meanwhile'
    project.commit(
        {"delegate.toml": f"sandbox = 'off'\nchecks = ['test -f moved || {{ {move}; }}']"}
    )
    project.work()

    assert project.land().outcome == "landed"

    assert project.sh("git log -2 --format=%s").splitlines() == ["Do the job", "meanwhile"]


def test_two_runs_that_fail_together_do_not_both_land(project):
    project.commit({"delegate.toml": "checks = ['! test -f x -a -f y']", "briefs/other.md": "Go."})
    project.work("touch x")
    project.work("touch y", name="other")

    processes = [project.start("land", name) for name in ("job", "other")]

    assert sorted(process.communicate() and process.returncode for process in processes) == [0, 1]


@pytest.mark.parametrize("moment", ["prepared", "committed"])
@pytest.mark.parametrize("victims", ["$HARNESS", "$HARNESS $PPID"], ids=["harness", "and git"])
def test_a_kill_inside_the_merge_lands_once_and_leaves_a_clean_checkout(project, moment, victims):
    project.configure(sandbox="off")  # Or git would run no hook.
    project.work("echo changed > a.txt; rm b.txt; echo new > new.txt")
    before = project.tip
    project.hook(
        "reference-transaction",
        f"grep -q refs/heads/main && [ $1 = {moment} ] && [ ! -e .git/killed ] || exit 0\n"
        f"touch .git/killed; HARNESS=$(cat .git/delegate/runs/job/lock); kill -9 {victims}",
    )
    project.delegate("land", "job", code=-9)

    assert project.json("land", "job")["state"] == "landed"

    assert project.sh(f"git rev-list --count {before}..main") == "1"
    assert project.sh("git status --porcelain") == ""
    assert project.read("a.txt") == "changed\n"


def test_a_kill_during_the_checks_ends_them_and_leaves_no_checkout(project):
    gate = project.outside / "gate"
    check = f'test -f "{gate}" || {{ touch "{gate}"; sleep 600; }}'
    project.configure(checks=[check], writable=[str(project.outside)])
    project.work()
    harness = project.start("land", "job")
    wait_for(gate.exists)

    second = project.delegate("land", "job", code=1)
    harness.kill()
    harness.communicate()

    assert f"already running, in process {harness.pid}" in second.err
    wait_for(lambda: not project.processes())
    assert project.json("show", "job")["state"] == "interrupted"
    assert project.land().outcome == "landed"
    assert len(project.sh("git worktree list").splitlines()) == 1


def test_a_negative_result_lands_as_a_summary_alone(project):
    project.commit({"delegate.toml": "checks = ['test -f never']"})
    project.work(status="partial")
    with pytest.raises(InputError, match="--summary-only"):
        project.land()

    assert project.land(summary_only=True).outcome == "landed"

    assert project.sh("git diff --name-only main^ main") == "summaries/job.md"
    assert "status: partial" in project.read("summaries/job.md")
    assert "nothing above is verified" in project.read("summaries/job.md")
    assert project.sh("git show refs/delegate/job/1/work:new.txt") == "new"


def test_a_second_run_keeps_the_first_summary(project):
    project.work()
    project.land()
    first = project.read("summaries/job.md")
    project.work("echo again > again.txt")

    assert project.land().landing.summary == "summaries/job.2.md"

    assert project.read("summaries/job.md") == first


def test_discarding_keeps_edits_commits_and_outputs(project):
    project.commit({".gitignore": "runs/\n", "delegate.toml": "max_file_mb = 0.001"})
    project.work(
        "git commit -q --allow-empty -m own; echo new > new.txt; mkdir runs; echo w > runs/ckpt;"
        "head -c 5000 /dev/zero > big.bin"
    )
    before = project.tip

    assert interventions.discard(project.repository, "job", project.view).run.outcome == "discarded"

    assert (project.tip, project.worktree().exists()) == (before, False)
    assert project.sh("git show refs/delegate/job/1/work:new.txt") == "new"
    assert "own" in project.sh("git log --format=%s refs/delegate/job/1/work").splitlines()
    kept = project.root / ".git/delegate/runs/job/1/outputs"
    assert ((kept / "runs/ckpt").read_text(), (kept / "big.bin").stat().st_size) == ("w\n", 5000)
    assert not (project.root / "summaries/open/job.md").exists()
