import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from delegate.runtime.errors import BusyError, DiskFullError, InputError
from delegate.runtime.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "a run #1 é" / "100%")


def test_an_absent_store_is_empty_and_reading_makes_nothing(store, tmp_path):
    assert (store.read("a"), store.exists("a"), store.keys()) == (None, False, [])
    store.delete("a")
    assert not list(tmp_path.iterdir())


def test_objects_are_written_listed_and_deleted(store):
    for key in ("b/2", "a", "b/c/1", "bb"):
        store.write(key, "old")
    store.write("a", b"new")
    store.delete("bb")
    assert store.keys() == ["a", "b/2", "b/c/1"]
    assert store.top_keys() == ["a"]
    assert store.keys("b") == store.keys("b/") == ["b/2", "b/c/1"]
    assert (store / "b").keys() == ["2", "c/1"]
    assert store.read("a") == store.local("a").read_bytes() == b"new"


def test_of_many_creators_one_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda rival: store.create("x/claim", str(rival)), range(16)))
    assert won.count(True) == 1
    assert store.read("x/claim") == str(won.index(True)).encode()
    assert [path.name for path in store.local("x").iterdir()] == ["claim"]


def test_a_full_disk_is_named_and_harms_nothing(store):
    store.write("a", "old")
    script = """
import resource, sys
from delegate.runtime.store import Store
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
Store(sys.argv[1]).write("a", bytes(2000))
"""
    ran = subprocess.run([sys.executable, "-c", script, store.location], capture_output=True)
    assert b"DiskFullError: No room to write" in ran.stderr
    assert [path.read_text() for path in store.local("").iterdir()] == ["old"]


def test_a_job_too_big_for_the_disk_is_refused(store):
    store.require_room(1, "a byte")
    with pytest.raises(DiskFullError, match="needed for the moon"):
        store.require_room(10**20, "the moon")


def test_one_process_holds_the_lock(store):
    with store.locked(), pytest.raises(BusyError), Store(store.location).locked():
        pass
    with store.locked():
        assert store.keys() == []


def test_drafts_are_hidden_and_swept_once_abandoned(store):
    store.write("a", "")
    old, fresh = store.local(".b.0123abcd.tmp"), store.local(".c.0123abcd.tmp")
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))
    assert store.keys() == ["a"]
    with store.locked():
        assert (old.exists(), fresh.exists()) == (False, True)


def test_what_is_no_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="s3:// is not supported"):
        Store("s3://bucket/runs")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        Store(tmp_path / "file" / "run").write("a", "")
    with pytest.raises(ValueError, match="not a key"):
        Store(tmp_path / "run").write("../a", "")
