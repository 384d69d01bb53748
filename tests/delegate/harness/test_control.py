"""Continuing a run. Its cost is spent in advance here, so that no agent is started."""

import pytest

from delegate.harness import control
from delegate.runtime.errors import SetupError


def run(project, **order):
    def spend(job):
        job.journal.record(cost=1e6)

    path, order = project.root / "briefs/job.md", control.Order(**order)
    return control.run_brief(project.repository, path, order, project.view, spend).run


def test_again_starts_over_once_and_then_continues(project):
    assert [run(project, again=again).number for again in (False, True, True)] == [1, 2, 2]


def test_a_failed_setup_is_cured_by_committing_what_it_lacked(project):
    project.commit({"delegate.toml": "setup = ['sh setup.sh']"})
    with pytest.raises(SetupError):
        run(project)
    project.commit({"setup.sh": "true"})

    assert run(project).phase == "working"


def test_work_done_for_an_earlier_brief_does_not_land_under_a_revised_one(project):
    project.work()
    project.write({"new.txt": "in the way"})
    assert project.land().outcome == "ready"
    project.sh("rm new.txt; echo 'Do something else.' > briefs/job.md")

    continued = run(project)

    assert (continued.phase, "Do something else." in continued.prompt) == ("working", True)


def test_a_protected_path_that_matches_nothing_is_pointed_out(project):
    project.commit({"delegate.toml": "protected = ['tets', 'a.txt']"})

    run(project)

    assert "Protected, but matching no committed file: `tets`." in project.said
