"""Continuing a run. Its resumes are spent in advance here, so that no agent is started."""

from pathlib import Path

import pytest

from delegate.harness.config import load_config
from delegate.harness.orders import batch, control, preflight
from delegate.harness.scaffold import scaffold
from delegate.harness.terms.brief import load_brief
from delegate.runtime.errors import SetupError

from project import amend


def run(project, **order):
    def spend(held):
        amend(held.log.journal, conversation={"is_resume": True}, spending={"resumes": 99})

    path, order = project.root / "briefs/job.md", control.RunFlags(**order)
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

    assert (continued.phase, "Do something else." in continued.conversation.prompt) == (
        "working",
        True,
    )


def test_a_protected_path_that_matches_nothing_is_pointed_out(project):
    project.commit({"delegate.toml": "protected = ['tets', 'a.txt']"})

    run(project)

    assert "Protected, but matching no committed file: `tets`." in project.said


def test_a_landing_that_the_user_reset_away_no_longer_counts(project):
    project.work()
    project.land()
    assert preflight.landed(project.repository, "job")

    project.sh("git reset -q --hard HEAD^")
    assert not preflight.landed(project.repository, "job")


def test_a_batch_keeps_the_base_and_the_terms_that_it_started_with(project):
    project.sh("git branch old")
    project.commit({"delegate.toml": "checks = ['false']"})
    members = batch.members_of([project.root / "briefs"], control.RunFlags())
    (member,) = batch.prepare(project.repository, members, project.view)
    project.sh("git switch -q old")

    begun = run(project, branch=member.flags.branch, config=member.flags.config)

    assert (begun.branch, "`false`" in begun.conversation.prompt) == ("main", True)


def test_what_init_writes_is_a_valid_config_and_brief(project):
    project.sh("rm briefs/job.md; touch Cargo.toml")

    assert "briefs/example.md" in scaffold(project.repository).created

    assert load_config(project.root).checks == ["cargo test"]
    assert load_brief(project.root / "briefs/example.md").settings.scope == ["README.md"]


def test_a_clone_knows_a_landing_by_the_stored_sample_of_a_summary(project):
    sample = Path(__file__).parents[3] / "fixtures/summary/job.md"
    assert not preflight.landed(project.repository, "job")

    project.commit({"summaries/job.md": sample.read_text()})
    assert preflight.landed(project.repository, "job") == "summaries/job.md"
