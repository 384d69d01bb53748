import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from delegate.runtime.errors import BusyError, DiskFullError, InputError, SetupError
from delegate.runtime.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "a run #1 é" / "100%")


@pytest.fixture(params=["folder", "bucket"])
def either(request, store):
    if request.param == "folder":
        return store
    return Store(f"{request.getfixturevalue('s3').url}/a run #1 é/100%")


@pytest.mark.parametrize("name", ["s3:/lab/run", "S3:lab/run"])
def test_a_mistyped_url_is_not_taken_for_a_folder(name):
    with pytest.raises(InputError, match="two slashes"):
        Store(name)


def test_an_absent_store_is_empty_and_reading_makes_nothing(either, tmp_path):
    store = either
    assert (store.read("a"), store.exists("a"), store.keys()) == (None, False, [])
    store.delete("a")
    assert not list(tmp_path.iterdir())


def test_objects_are_written_listed_and_deleted(either):
    store = either
    for key in ("b/2", "a", "b/c/1", "bb"):
        store.write(key, "old")
    store.write("a", b"new")
    store.delete("bb")
    assert store.keys() == ["a", "b/2", "b/c/1"]
    assert store.top_keys() == ["a"]
    assert store.keys("b") == store.keys("b/") == ["b/2", "b/c/1"]
    assert (store / "b").keys() == ["2", "c/1"]
    assert store.read("a") == store.local("a").read_bytes() == b"new"
    parts = (range(1, 2), range(1, 9), range(5, 9))
    assert [store.read("a", part) for part in parts] == [b"e", b"ew", b""]
    assert store.read("gone", range(1)) is None


def test_a_program_that_writes_files_continues_what_it_left(either):
    either.write("kept", "1")
    either.write("dropped", "2")
    with pytest.raises(KeyboardInterrupt), either.staged() as folder:
        (folder / "dropped").rename(folder / "moved")
        raise KeyboardInterrupt
    assert either.keys() == ["kept", "moved"]
    with either.staged() as folder, (folder / "moved").open("a") as file:
        file.write("3")
    with either.fetched() as folder:
        either.upload("inner/copy", folder / "moved")
    assert [either.read(key) for key in either.keys()] == [b"23", b"1", b"23"]  # noqa: SIM118


def test_of_many_creators_one_wins(either):
    store = either
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda rival: store.create("x/claim", str(rival)), range(16)))
    assert won.count(True) == 1
    assert store.read("x/claim") == str(won.index(True)).encode()
    assert store.is_remote or [path.name for path in store.local("x").iterdir()] == ["claim"]


def test_a_store_proves_that_it_works(either, monkeypatch):
    either.prove()
    monkeypatch.setattr(Store, "create", Store.write)
    with pytest.raises(SetupError, match="If-None-Match"):
        either.prove()
    assert either.keys() == []


def test_a_full_disk_is_named_and_harms_nothing(store):
    store.write("a", "old")
    script = """
import resource, sys
from delegate.runtime.store import Store
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
Store(sys.argv[1]).write("a", bytes(2000))
"""
    ran = subprocess.run([sys.executable, "-c", script, store.location], capture_output=True)
    assert b"DiskFullError: No space to write" in ran.stderr
    assert [path.read_text() for path in store.local("").iterdir()] == ["old"]


def test_a_job_too_big_for_the_disk_is_refused(store):
    store.require_room(1, "a byte")
    with pytest.raises(DiskFullError, match="needed for the moon"):
        store.require_room(10**20, "the moon")


def test_one_process_holds_the_lock(either, monkeypatch):
    store = either
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "3")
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
    for url in ("gs://bucket/runs", "s3://", "s3:///runs", "s3://a bucket/runs"):
        with pytest.raises(InputError, match="s3://BUCKET/PREFIX"):
            Store(url)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        Store(tmp_path / "file" / "run").write("a", "")
    with pytest.raises(ValueError, match="not a key"):
        Store(tmp_path / "run").write("../a", "")
