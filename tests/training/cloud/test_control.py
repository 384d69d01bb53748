from pathlib import Path

from delegate.cloud import control

QUOTA = {"text": "An error occurred (MaxSpotInstanceCountExceeded) when calling RunInstances"}


def test_launching_again_submits_nothing_while_the_job_is_under_way(user, dataset):
    job = user.launch(user.train)
    sent = Path(job["tasks"][0]["workdir"], "job.json")
    assert job["launched"]
    assert not user.launch(user.train)["launched"]
    assert "Cancel it with" in user.cloud("launch", f"{user.train} --epochs 2", code=1).err
    assert user.sky.count("launch") == 1 and job["launch"] in sent.read_text()


def test_cancel_waits_until_the_job_is_gone(user, dataset):
    other, job = user.launch(f"{user.train} --name other"), user.launch(user.train)
    user.sky["lingering"] = 3
    assert "is cancelled, and gone" in user(f"cloud cancel {job['name']}").out
    assert [row["status"] for row in user.sky["rows"]] == ["PENDING", "CANCELLED"]
    assert len(user.pauses) == 3
    assert [user.status(each)["state"] for each in (other, job)] == ["waiting", "cancelled"]
    assert "was not under way" in user(f"cloud cancel {job['name']}").out
    assert "Did you mean other?" in user("cloud cancel othre", code=2).err


def test_an_interrupted_launch_is_neither_doubled_nor_missed_by_cancel(user, dataset):
    name = user.launch(user.train)["name"]
    user.sky["rows"], user.sky["submitting"] = [], [name, 3]
    assert "is still submitting" in user("cloud status").err
    assert not user.launch(user.train)["launched"]

    user.sky["rows"], user.sky["submitting"] = [], [name, 2]
    assert "is cancelled, and gone" in user(f"cloud cancel {name}").out
    assert [row["status"] for row in user.sky["rows"]] == ["CANCELLED"]


def test_a_cancel_that_never_ends_says_that_money_may_be_running(user, dataset, monkeypatch):
    job = user.launch(user.train)
    user.sky["lingering"] = 10**6
    monkeypatch.setattr(control, "CANCEL_SECONDS", 0)
    assert "may be costing money" in user(f"cloud cancel {job['name']}", code=1).err


def test_a_machine_that_could_not_be_torn_down_is_not_called_gone(user, dataset, monkeypatch):
    job = user.launch(user.train)
    user.sky["lingering"] = 1
    leaked = "Failed to clean up, resources may have leaked"
    monkeypatch.setattr(control, "sleep", lambda _: user.sky.report("FAILED_CONTROLLER", leaked))
    for said in (user(f"cloud cancel {job['name']}", code=1).err, user.status(job)["why"]):
        assert "may still be costing money" in said and leaked in said


def test_a_launch_waits_for_its_cancelled_forerunner_to_free_the_quota(user, dataset):
    user.launch(user.train)
    user.sky.report("CANCELLING")
    user.sky["lingering"] = 2
    user.launch(user.train)
    assert [row["status"] for row in user.sky["rows"]] == ["CANCELLED", "PENDING"]


def test_quota_errors_back_off_and_retry(user, dataset):
    user.sky["failures"] = [QUOTA, QUOTA, QUOTA | {"submits": True}]
    user.launch(user.train)
    assert user.pauses == [30, 60, 120]
    assert len(user.sky["rows"]) == 1

    user.sky["failures"] = [{"text": "No cloud is enabled."}]
    assert "No cloud is enabled" in user.cloud("launch", f"{user.train} --name b", code=1).err
    user.sky["failures"] = [QUOTA] * 6
    assert "CountExceeded" in user.cloud("launch", f"{user.train} --name b", code=1).err
    assert user.pauses[3:] == [30, 60, 120, 240, 480]


def test_status_shows_what_waits_and_why(user, dataset):
    assert user("cloud status").out == "No cloud jobs.\n"
    job = user.launch(user.train)
    user.sky.report("PENDING", "In backoff, waiting for resources")
    line = user("cloud status").out.splitlines()[1]
    assert line.split()[:2] == [job["name"], "waiting"]
    assert line.endswith(
        "trying in turn: aws/us-east-1 spot, aws/eu-central-1 spot, aws/us-east-1 on-demand, "
        "aws/eu-central-1 on-demand. SkyPilot: In backoff, waiting for resources"
    )
    assert user(f"cloud logs {job['name']} --controller").out == "the log of job 1\n"
    user.sky["rows"] = []
    status = user.status(job)
    assert status["state"] == "stopped" and status["why"].startswith("No machine began it")
    assert "nothing to pull" in user(f"cloud pull {job['name']}", code=2).err
