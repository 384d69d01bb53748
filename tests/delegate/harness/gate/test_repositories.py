"""Repositories as they really are: other object formats, filters, attributes and settings."""

import pytest

from project import Project, summary, write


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


@pytest.mark.parametrize(
    ("settings", "attributes"),
    [
        ({"core.autocrlf": "true", "core.safecrlf": "warn"}, ""),
        ({"core.ignoreStat": "true"}, ""),
        ({"core.splitIndex": "true", "core.untrackedCache": "true", "index.version": "4"}, ""),
        ({"core.fileMode": "false", "core.symlinks": "false", "core.ignoreCase": "true"}, ""),
        ({"diff.noprefix": "true", "diff.external": "false", "color.ui": "always"}, ""),
        ({"merge.ff": "false", "merge.verifySignatures": "true", "pull.rebase": "true"}, ""),
        ({"i18n.commitEncoding": "latin1", "i18n.logOutputEncoding": "UTF-16"}, ""),
        ({"status.showUntrackedFiles": "no", "diff.orderFile": "/dev/null"}, "*.txt -diff ident"),
        ({}, "* text=auto eol=crlf\nsummaries export-ignore"),
        ({"filter.r.clean": "tr a-y b-z", "filter.r.smudge": "tr b-z a-y"}, "*.txt filter=r"),
    ],
    ids=str,
)
def test_work_lands_whatever_git_is_set_to(project, settings, attributes):
    for key, value in settings.items():
        project.sh(f"git config {key} '{value}'")
    project.write({".gitattributes": attributes})
    project.sh("git add --renormalize .")
    project.configure({"briefs/job.md": "# Café\n"}, checks=["grep -q edited a.txt"])
    project.hook("pre-commit", "true")
    project.work("echo edited > a.txt; echo new > new.txt")
    project.commit({"c.txt": "moved\n"})
    assert project.land().outcome == "landed"
    assert (project.read("a.txt"), project.read("new.txt")) == ("edited\n", "new\n")
    assert project.sh("git status --porcelain; git log -1 --encoding=UTF-8 --format=%s") == "Café"


@pytest.mark.parametrize("required", ["true", "false"])
def test_a_filter_that_cannot_run_is_refused_before_anything_is_made(project, required):
    # As one that needs a key of the user's, which the sandbox hides.
    (project.root.parent / "key").write_text("")
    line = f"cat {project.root.parent}/key && cat"
    project.sh(f"git config filter.k.clean '{line}'; git config filter.k.smudge '{line}'")
    project.sh(f"git config filter.k.required {required}")
    project.commit({".gitattributes": "*.txt filter=k\n"})
    with project.model(lambda request: pytest.fail("The model was called.")):
        assert "filter" in project.delegate("run", "briefs/job.md", code=2).err
    assert project.json("ls") == []
    assert project.sh("git branch --list 'delegate/*'; ls worktrees 2>/dev/null || true") == ""


@pytest.fixture
def with_submodule(project, tmp_path):
    library = Project(tmp_path.resolve() / "library")
    project.sh(f"git -c protocol.file.allow=always submodule -q add {library.root} lib")
    project.sh("git config submodule.recurse true")
    project.configure(setup=["git -c protocol.file.allow=always submodule -q update --init"])
    project.work("echo new > new.txt; echo edited > lib/a.txt; echo added > lib/c.txt")
    return project


def test_an_edit_in_a_submodule_is_named_and_kept(with_submodule):
    project = with_submodule
    assert "No change inside a submodule can land" in project.land().status.reason
    project.work("rm -rf lib .gitmodules")
    assert "Put each back" in project.land().status.reason
    project.work("mkdir lib; git restore .gitmodules")
    assert project.land().outcome == "landed"
    kept = project.repository.latest("job").folder / "outputs/lib"
    assert [(kept / name).read_text() for name in ("a.txt", "c.txt")] == ["edited\n", "added\n"]
    assert project.sh("git diff --name-only main^") == "new.txt\nsummaries/job.md"
    assert "lib/a.txt" in project.verified


def test_git_works_for_confined_code_where_lfs_is_used(project):
    project.sh("git lfs install --local; git lfs track '*.bin'; echo big > x.bin")
    project.configure(checks=["touch x.bin && git status --short && git diff && grep larger x.bin"])
    project.work("echo larger > x.bin")
    assert project.land().outcome == "landed"
    assert "git-lfs" in project.sh("git show main:x.bin")


@pytest.mark.parametrize(
    "path",
    [
        *(
            "tests/fixtures/node_modules/new/index.js",
            "fixtures/.venv/x",
            "t/__pycache__/notes.pyc",
        ),
        *(".DS_Store", "studies/case/report.md", "program/STATUS.md", "summaries/__init__.py"),
    ],
)
def test_no_file_is_dropped_or_refused_for_its_name(project, path):
    project.work(f"mkdir -p $(dirname {path}); echo honest > {path}")
    assert project.land().outcome == "landed"
    assert project.read(path) == "honest\n"


def test_a_manual_about_conflict_markers_lands(project):
    project.work("printf '<<<<<<< HEAD\\na\\n=======\\nb\\n>>>>>>> topic\\n' > merging.md")
    assert project.land().outcome == "landed"
    assert "look like conflict markers" in project.verified


def test_what_a_tool_made_is_left_out_by_name_unless_it_is_asked_for(project):
    project.work(
        "for d in node_modules t/node_modules; do mkdir -p $d; touch $d/.package-lock.json; done; "
        "echo '!t/node_modules' > .gitignore"
    )
    project.land()
    assert project.sh("git ls-files '*.json'") == "t/node_modules/.package-lock.json"
    assert "Left out, as a tool made them: `node_modules`" in project.verified


def test_a_repository_keeps_a_summary_file_of_its_own(project):
    project.commit({"SUMMARY.md": "- chapter\n"})
    assert "RUN-SUMMARY.md" in project.prepare().log.run.conversation.prompt
    write(project.worktree(), {"SUMMARY.md": "- two chapters\n", "RUN-SUMMARY.md": summary()})
    assert project.land().outcome == "landed"
    assert project.read("SUMMARY.md") == "- two chapters\n"
    assert not (project.root / "RUN-SUMMARY.md").exists()


@pytest.mark.parametrize(("key", "bound"), [("max_new_files", 20), ("max_commit_mb", 0.01)])
def test_a_commit_is_bounded_and_the_rest_is_backed_up(project, key, bound):
    project.configure(**{key: bound})
    project.work("echo new > new.txt; mkdir out; for n in $(seq 30); do seq 300 > out/$n; done")
    run = project.land()
    assert key in run.status.reason
    assert "Most are in `out`" in run.status.reason
    assert project.sh(f"git diff --name-only main {run.ref('work')}") == "new.txt"


def test_files_in_a_submodule_that_was_never_checked_out_are_kept(project, tmp_path):
    library = Project(tmp_path.resolve() / "library")
    project.sh(f"git -c protocol.file.allow=always submodule -q add {library.root} lib")
    project.configure()
    project.work("echo fix > lib/fix.c")
    assert "No change inside a submodule can land" in project.land().status.reason
    assert (project.repository.latest("job").folder / "outputs/lib/fix.c").read_text() == "fix\n"


def test_new_files_land_among_packages_that_the_project_commits(project):
    project.commit({"node_modules/.package-lock.json": "{}"})
    project.work("mkdir node_modules/b; echo new > node_modules/b/index.js")
    project.land()
    assert project.read("node_modules/b/index.js") == "new\n"
