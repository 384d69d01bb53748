import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from delegate.runtime.errors import FormatError
from delegate.runtime.store import Store
from delegate.runtime.store.leases import claim


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    return Store(tmp_path if request.param == "folder" else request.getfixturevalue("s3").url)


@pytest.fixture
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def test_work_is_held_until_it_is_released(store):
    with claim(store, "job", 60):
        assert claim(store, "job", 60) is None
        assert claim(store, "job-2", 60) is not None
    assert claim(store, "job", 60) is not None


def test_a_dead_holders_lease_expires_and_cannot_be_revived(store, clock):
    dead = claim(store, "job", 60)
    clock[0] += 59
    assert claim(store, "job", 60) is None
    clock[0] += 2
    assert claim(store, "job", 60) is not None

    assert not dead.renew()
    with dead:
        pass
    assert claim(store, "job", 60) is None, "the old holder released the new one's lease"


def test_a_living_holder_renews_by_itself(store, clock):
    with claim(store, "job", 0.03):
        clock[0] += 1
        before = int(store.keys()[-1][4:13])
        while int(store.keys()[-1][4:13]) < before + 3:
            time.sleep(0.01)
        assert claim(store, "job", 60) is None


def test_renewals_leave_few_keys_and_still_shut_out_the_holder_before(store, clock):
    stalled = claim(store, "job", 60)
    clock[0] += 61
    successor = claim(store, "job", 60)
    assert all(successor.renew() for _ in range(5))
    assert len(store.keys()) == 3
    assert not stalled.renew()
    assert successor.renew()


def test_one_of_many_rivals_wins(store):
    start = threading.Barrier(8)

    def rival(name):
        start.wait()
        return claim(store, name, 60)

    with ThreadPoolExecutor(8) as pool:
        for job in range(4):
            assert sum(lease is not None for lease in pool.map(rival, [f"job-{job}"] * 8)) == 1


def test_a_damaged_lease_does_not_block_the_work(store):
    store.write("job/000000001.json", "{")
    assert claim(store, "job", 60) is not None


def test_the_stored_sample_is_read(store, clock):
    sample = Path(__file__).parents[3] / "fixtures" / "lease" / "job" / "000000001.json"
    store.write("job/000000001.json", sample.read_bytes())
    assert claim(store, "job", 60) is None


def test_a_newer_format_is_refused(store):
    store.write("job/000000001.json", '{"format": 2}')
    with pytest.raises(FormatError, match="format 2"):
        claim(store, "job", 60)
