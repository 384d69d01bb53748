"""Briefs that a batch has not started."""

from delegate.harness.state import waitlist


def test_a_waiting_brief_is_not_called_unknown_and_is_discarded_once_its_batch_is_over(project):
    with waitlist.enlisted(project.repository, ["job"]):
        assert "has not started" in project.delegate("logs", "job", code=2).err
        assert "stop --all" in project.delegate("discard", "job", code=1).err
        assert waitlist.standing(project.repository, "job") == ("queued", "")

    assert project.json("discard", "briefs/job.md")["state"] == "discarded"
    (project.repository.folder_of("") / ".DS_Store").touch()
    assert project.json("ls") == []
