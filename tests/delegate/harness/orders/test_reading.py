"""Terms never get weaker by a file's absence."""

import pytest

from delegate.harness.orders import control, reading
from delegate.harness.terms.brief import load_brief

STRICT = "checks = ['false']"


@pytest.mark.parametrize(
    ("committed", "removal"),
    [(None, "git stash -qu"), (None, "git clean -qf"), ("", "git stash -q"), (STRICT, "rm *.toml")],
)
def test_a_run_keeps_its_checks_when_the_config_is_put_aside(project, committed, removal):
    if committed is not None:
        project.commit({"delegate.toml": committed})
    project.write({"delegate.toml": STRICT})
    project.work()
    assert project.land().outcome == "failed"

    project.sh(removal)

    assert project.land().outcome == "failed"


def test_an_edit_still_changes_the_terms(project):
    project.write({"delegate.toml": STRICT})
    project.work()
    project.write({"delegate.toml": ""})

    assert project.land().outcome == "landed"


def test_a_new_run_takes_the_config_that_git_keeps(project):
    project.write({"delegate.toml": STRICT})
    project.sh("git stash -qu")

    assert reading.config_for_new_run(project.repository).checks == ["false"]


def test_a_run_keeps_a_brief_whose_edits_were_stashed(project):
    project.write({"briefs/job.md": "---\nchecks: 'false'\n---\nGo."})
    journal = project.prepare().log.journal
    project.sh("git stash -q")

    brief = reading.brief_of(
        project.repository, journal, load_brief(project.root / "briefs/job.md")
    )

    assert brief.settings.checks == ["false"]


@pytest.mark.parametrize("in_a_clone", [False, True])
def test_a_landed_brief_has_work_again_once_its_text_changes(project, in_a_clone):
    def has_work(**order):
        path = project.root / "briefs/job.md"
        found = control.already_landed(
            project.repository, load_brief(path), path, control.RunFlags(**order)
        )
        return found is None

    project.work()
    project.land()
    if in_a_clone:
        project.sh("rm -r .git/delegate")
    project.write({"briefs/job.md": "# Do the job\r\n"})
    assert not has_work()

    project.commit({"briefs/job.md": "# Do it better\n"})
    assert (has_work(), has_work(is_named=False)) == (True, False)

    project.work("echo better > new.txt")
    project.land()
    assert not has_work()
