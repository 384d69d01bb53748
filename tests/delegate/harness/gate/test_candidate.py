"""What goes into the commit that lands, and what goes back to the agent."""

import pytest

from project import shell


def rejected(project):
    before, run = project.tip, project.land()
    assert (run.outcome, project.tip) == ("failed", before)
    return run.conversation.prompt


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("echo 'exit 0' > ci/check.sh", "ci/check.sh"),
        ("git mv ci/check.sh moved.sh", "ci/check.sh"),
        ("mv ci elsewhere; ln -s elsewhere ci", "ci/check.sh"),
        ("echo 7 > seed.txt", "seed.txt"),
        ("echo 'checks = []' > delegate.toml", "delegate.toml"),
        ("echo Easier. > briefs/job.md", "briefs/job.md"),
        ("mkdir summaries; echo '## Verified' > summaries/x.md", "summaries/x.md"),
    ],
)
def test_a_change_to_a_protected_path_goes_back(project, change, named):
    project.commit(
        {
            "delegate.toml": "protected = ['ci/']",
            "ci/check.sh": "exit 1\n",
            "briefs/job.md": "---\nprotected: ./seed.txt\n---\nGo.",
        }
    )
    project.work(change)

    prompt = rejected(project)

    assert "protected" in prompt
    assert f"`{named}`" in prompt


def test_only_the_scope_may_change(project):
    project.commit({"briefs/job.md": "---\nscope: [src, '*.md']\n---\nGo."})
    project.work("mkdir src; touch src/a.py NOTES.md src2.py")

    assert "): `src2.py`." in rejected(project)

    project.work("rm src2.py")
    assert project.land().outcome == "landed"


def test_a_conflict_goes_back_with_markers_and_the_markers_never_land(project):
    project.work("echo agent > a.txt; echo new > new.txt")
    project.commit({"a.txt": "user\n", "later.txt": "later"})

    assert "conflicts with the work in `a.txt`" in rejected(project)
    assert shell(project.worktree(), "grep -c '^[<>]' a.txt; cat later.txt") == "2\nlater"
    assert "conflict markers: `a.txt`" in rejected(project)

    project.work("echo both > a.txt")
    assert project.land().outcome == "landed"
    assert project.sh("cat a.txt new.txt later.txt") == "both\nnew\nlater"


def test_a_conflict_that_markers_cannot_show_is_named_in_the_summary(project):
    project.work("echo agent > b.txt")
    project.sh("git rm -q b.txt; git commit -qm gone")

    assert "markers cannot show" in rejected(project)
    project.land()
    assert "`b.txt` conflicted" in project.read("summaries/job.md")


def test_an_ignored_output_survives_a_merge_that_brings_a_file_of_its_name(project):
    project.commit({".gitignore": "*.log\n"})
    project.work("echo agent > a.txt; echo hours > x.log")
    project.commit({"a.txt": "user\n", ".gitignore": "", "x.log": "tracked"})

    rejected(project)

    assert project.read(".git/delegate/runs/job/1/outputs/x.log") == "hours\n"


def test_an_agent_that_merged_the_base_itself_is_judged_on_its_own_changes(project):
    project.commit({"briefs/job.md": "---\nscope: new.txt\n---\nGo."})
    project.prepare()
    project.commit({"a.txt": "second\n"})
    project.work("git merge -q main; echo new > new.txt")
    project.commit({"a.txt": "third\n"})

    assert project.land().outcome == "landed"
    assert project.read("a.txt") == "third\n"


def test_what_the_user_rewrote_out_of_history_does_not_come_back(project):
    project.commit({"secret.txt": "oops"})
    project.work()
    project.sh("git reset -q --hard HEAD^")

    assert project.land().outcome == "landed"
    assert "secret.txt" not in project.sh("git log --name-only main")


def test_a_big_file_in_the_agents_commits_stays_on_disk_and_out_of_history(project):
    project.work(
        "echo weights > big.bin; git add big.bin; git commit -qm add; git rm -q --cached big.bin;"
        "echo big.bin > .gitignore; git add .gitignore; git commit -qm remove"
    )

    assert project.land().outcome == "landed"

    assert "big.bin" not in project.sh("git rev-list --objects main")
    assert "big.bin" in project.sh("git rev-list --objects refs/delegate/job/1/work")
    assert project.read(".git/delegate/runs/job/1/outputs/big.bin") == "weights\n"


def test_a_file_over_the_cap_is_refused_without_being_stored(project):
    project.commit({"delegate.toml": "max_file_mb = 0.1"})
    project.work("head -c 100001 /dev/zero > big.bin")

    assert "`big.bin`" in rejected(project)
    blob = shell(project.worktree(), "git hash-object big.bin")
    assert project.repository.git.ask("cat-file", "-e", blob) is None


def test_a_nested_repository_is_refused_and_not_made_a_dangling_link(project):
    project.work("git init -q vendor; touch vendor/x")

    assert "repositories of their own" in rejected(project)


def test_outputs_are_set_aside_and_the_summary_says_where(project):
    project.commit({".gitignore": "runs/\ntarget/\n"})
    project.work(
        "mkdir -p runs/a target __pycache__; echo w > runs/a/ckpt;"
        "touch target/o; printf '..\\r\\n' > __pycache__/x.pyc;"
        "echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG"
    )

    assert project.land().outcome == "landed"

    where = ".git/delegate/runs/job/1/outputs"
    assert f"set aside in `{where}`: `runs/`." in project.read("summaries/job.md")
    assert project.sh(f"cd {where}; find . -type f") == "./runs/a/ckpt"
    assert project.sh("git diff --name-only main^ main") == "summaries/job.md"


def test_what_setup_made_is_not_the_agents_work(project):
    project.commit({"delegate.toml": "setup = ['touch built kept; echo x >> a.txt']"})
    project.work("echo edited > kept")

    assert project.land().outcome == "landed"
    assert project.sh("git diff --name-only main^ main").split() == ["kept", "summaries/job.md"]


def test_the_repositorys_own_summary_file_is_neither_believed_nor_changed(project):
    project.commit({"SUMMARY.md": "# A book's contents\n"})
    project.work()

    assert project.land().outcome == "landed"
    assert project.read("SUMMARY.md") == "# A book's contents\n"


def test_odd_names_and_changes_of_kind_land_exactly(project):
    project.commit({"folder/inner": "x"})
    project.work(
        "rm -r a.txt folder; mkdir a.txt; touch a.txt/in folder -- '-n' ':(top)*' 'é $(x) \"q\"' "
        "\"$(printf 'line\\nbreak')\" \"$(printf 'latin\\351')\""
    )
    names = {path.name for path in project.worktree().iterdir()} - {"SUMMARY.md"}

    assert project.land().outcome == "landed"

    assert {path.name for path in project.root.iterdir()} == names | {"summaries", "worktrees"}


def test_a_worktree_that_lost_its_link_to_git_is_fixed(project):
    project.work("echo new > new.txt; rm .git")
    project.write({"a.txt": "the user's edit"})

    assert project.land().outcome == "landed"
    assert project.sh("git status --porcelain") == " M a.txt"


def test_a_repository_that_was_moved_still_lands(project):
    project.work()
    project.root = project.root.rename(project.root.with_name("moved"))

    assert project.json("land", "job")["state"] == "landed"


def test_lfs_files_can_stay_out_of_worktrees_and_large_ones_may_land(project):
    project.sh("git lfs install --local && git lfs track '*.pt'")
    project.commit({"net.pt": "weights" * 100, "delegate.toml": "lfs = false\nmax_file_mb = 0.001"})
    project.work("head -c 5000 /dev/zero > new.pt")

    assert (project.worktree() / "net.pt").read_text().startswith("version ")
    assert project.land().outcome == "landed"
    assert project.read("net.pt") == "weights" * 100
    assert (project.root / "new.pt").stat().st_size == 5000
    assert project.sh("git diff --name-only main^ main").split() == ["new.pt", "summaries/job.md"]
