"""The budget covers the wait for a machine, during which SkyPilot's controller is billed."""

import pytest

from delegate.cloud import rules, watcher
from delegate.cloud.job import Start
from delegate.runtime.locks import Lock

from project import wait_for


@pytest.fixture
def look_after(user, monkeypatch):
    def look_after(minutes):
        history, sky, _ = user.watched[-1]
        with monkeypatch.context() as patch:
            later = history.launches()[-1].launched_at + 60 * minutes
            patch.setattr(watcher, "time", type("Clock", (), {"time": lambda: later}))
            return watcher.look(history, sky)

    return look_after


def add_start(user, minutes_waited, minutes_worked, **fields):
    history, *_ = user.watched[-1]
    job, waited = history.launches()[-1], 60 * minutes_waited
    when = {"began": job.launched_at + waited, "waited": waited, "seconds": 60 * minutes_worked}
    history.add_start(
        Start(number=1, launch=job.launch, stage=1, place="p", mark="", **when, **fields)
    )


def test_a_job_that_gets_no_machine_is_cancelled_when_its_budget_is_gone(user, dataset, look_after):
    job = user.launch(user.train)
    assert look_after(59) and not user.sky.count("cancel")
    assert not look_after(61)
    status = user.status(job)
    assert (user.sky["rows"][0]["status"], status["state"]) == ("CANCELLED", "stopped")
    assert "No machine came in 1h01m" in status["why"]
    assert "has already spent" in user.cloud("launch", user.train, code=2).err


def test_waits_before_and_after_an_eviction_add_to_the_work(user, dataset, look_after):
    user.launch(user.train)
    add_start(user, 20, 30)
    assert look_after(59)
    assert not look_after(62)
    assert rules.spent_seconds(user.watched[-1][0].starts()) == pytest.approx(62 * 60)


def test_a_machine_at_work_is_left_to_save(user, dataset, look_after):
    user.launch(user.train)
    add_start(user, 20, 41)
    assert look_after(61)


def test_finished_work_waits_for_no_second_machine(user, dataset, look_after):
    job = user.launch(f"{user.train} --when-fruitless on-demand")
    add_start(user, 1, 2, ending="finished")
    assert not look_after(5)
    assert (user.sky["rows"][0]["status"], user.status(job)["state"]) == ("CANCELLED", "finished")


def test_one_watcher_stays_behind_and_status_starts_another_if_it_is_gone(user, dataset):
    job = user.launch(user.train)
    [watched] = user.watched
    user.keep_watch(*watched)
    lock = Lock(watched[2] / "watcher.lock")
    wait_for(lock.holder)
    user.status(job)
    assert len(user.watched) == 2
    user.sky.report("SUCCEEDED")
    assert not watcher.look(*watched[:2])
