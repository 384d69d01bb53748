import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delegate.cloud import rules
from delegate.cloud.grant import Charge, Grant
from delegate.cloud.job import CloudJob, Start
from delegate.cloud.job_history import JobHistory
from delegate.cloud.planning.variables import KEYS, key_warnings
from delegate.cloud.sky import Sky, parse_queue
from delegate.runtime.errors import CloudError, FormatError, InputError
from delegate.runtime.store.account import Account

SAMPLE = Path(__file__).parents[2] / "fixtures"


def sample():
    return JobHistory(str(SAMPLE), "sample")


def start_of(job, number, **fields):
    usual = {"launch": job.launch, "stage": 1, "place": "p", "began": 0, "seconds": 1, "mark": ""}
    return Start(number=number, **usual | fields)


def test_a_stored_job_history_still_opens():
    [job], starts = sample().launches(), sample().starts()
    assert (job.command[0], job.hours) == ("train", 1)
    assert [start.ending for start in starts] == [None, "interrupted", "fruitless"]
    assert "No new checkpoint" in sample().log_of(starts[-1])
    assert Charge.parse((SAMPLE / "cloud/charge.json").read_bytes(), "a charge").hours == 3


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"format": 2}, "is of format 2"), ({"command": ["train", " "]}, "command: 1")],
)
def test_a_newer_job_or_one_with_an_empty_value_is_refused(change, complaint):
    content = json.dumps(sample().launches()[0].model_dump() | change).encode()
    with pytest.raises(FormatError, match=complaint):
        CloudJob.parse(content, "job.json")


@given(st.floats(0.001, 100), st.lists(st.floats(0, 1), max_size=20))
def test_however_machines_are_lost_the_budget_holds(hours, lives):
    job, starts, used = sample().launches()[0].model_copy(update={"hours": hours}), [], 0
    for number, share in enumerate([*lives, 1], 1):
        if rules.refusal(job, 1, starts, str(number)):
            break
        lived = share * (rules.working_seconds(job, starts) + rules.grace_seconds(job))
        beat, used = rules.heartbeat_seconds(job), used + lived
        starts.append(start_of(job, number, seconds=(lived // beat + 1) * beat))
    assert used <= 3600 * hours + 1e-6
    assert rules.refusal(job, 1, starts, "new").ending == "spent"


@given(st.lists(st.booleans(), max_size=12), st.integers(1, 4))
def test_only_fruitless_starts_in_a_row_stop_a_job(advances, most):
    job = sample().launches()[0].model_copy(update={"fruitless_starts": most})
    starts = [start_of(job, n + 1, mark=str(sum(advances[:n]))) for n in range(len(advances))]
    mark, is_stuck = str(sum(advances)), advances[-most:] == [False] * most
    assert bool(rules.refusal(job, 1, starts, mark)) == is_stuck
    assert not rules.refusal(job.model_copy(update={"launch": "later"}), 1, starts, mark)
    assert not rules.refusal(job, 2, starts, mark)


def test_a_fruitless_spot_task_hands_over_to_an_on_demand_one_which_repeats_no_finished_work():
    job = sample().launches()[0].model_copy(update={"stages": 2, "fruitless_starts": 1})
    lost = [start_of(job, 1), start_of(job, 2, stage=2)]
    assert [rules.refusal(job, stage, lost, "").ending for stage in (1, 2)] == [
        "moved",
        "fruitless",
    ]
    assert rules.refusal(job, 2, [start_of(job, 1, ending="finished")], "").ending == "finished"


def test_launches_at_once_cannot_overspend_a_grant(tmp_path):
    def launch(number):
        with suppress(InputError):
            Grant(5, tmp_path).spend(Charge(logbook=str(number), hours=2))
            return True

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(launch, range(8))).count(True) == 2


def test_a_pipeline_is_known_by_its_first_task_that_has_not_succeeded():
    def status_of(*statuses):
        row = {"job_id": 7, "job_name": "a"}
        rows = [row | {"task_id": n, "status": status} for n, status in enumerate(statuses)]
        return [entry.status for entry in parse_queue(json.dumps(rows[::-1], indent=2))]

    assert status_of("RUNNING", "PENDING") == status_of("SUCCEEDED", "RUNNING") == ["RUNNING"]
    assert status_of() == []
    with pytest.raises(CloudError, match="printed no list"):
        parse_queue("ID  TASK  NAME")


def test_skypilot_finds_the_programs_that_were_installed_beside_it(tmp_path):
    (tmp_path / "tool").mkdir()
    for name, line in {"sky": "its-own-aws", "its-own-aws": "echo version 1"}.items():
        (tmp_path / "tool" / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / "tool" / name).chmod(0o755)
    (tmp_path / "sky").symlink_to("tool/sky")
    assert Sky(str(tmp_path / "sky")).version() == "1"


@pytest.mark.parametrize(
    ("region", "endpoint", "secrets", "profile", "warning"),
    [
        ("aws/a", None, [], "default", None),
        ("gcp/a", "https://s3.invalid", KEYS[:2], "lab", None),
        ("aws/a", None, [], "lab", "export its keys"),
        ("gcp/a", None, [], "default", "export its keys"),
        ("aws/a", "https://s3.invalid", [], "default", "export its keys"),
        ("aws/a", None, KEYS, "default", "expire"),
    ],
)
def test_keys_that_may_not_serve_a_machine_are_warned_of(
    region, endpoint, secrets, profile, warning
):
    account = Account(endpoint, "a", "key", "secret", None)
    said = key_warnings([region], account, secrets, {"AWS_PROFILE": profile})
    assert warning in said[0] if warning else not said
