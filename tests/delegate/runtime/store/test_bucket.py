import os
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partialmethod

import pytest
from tls import behind_tls

from delegate.runtime.errors import LostLockError, SetupError, StoreError
from delegate.runtime.locks import Lock
from delegate.runtime.store import Store, absolute, bucket, copies, link
from delegate.runtime.store.leases import Lease


@pytest.fixture
def store(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    store = Store(f"{s3.url}/run")
    store.write("a", "old")
    return store


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("DELEGATE_S3_PATIENCE", "0")


@pytest.fixture
def stalling(monkeypatch):
    """Holders of a lock never renew it by themselves, and it runs out at once."""
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "0.1")
    monkeypatch.setattr(Lease, "_keep_renewing", lambda self: None)


def test_a_url_has_one_spelling():
    assert absolute("S3://bucket//a/./b/../c/") == Store("s3://bucket/a/c").location
    assert absolute("s3://bucket/") == "s3://bucket"


def test_a_missing_bucket_is_not_taken_for_an_empty_one(s3):
    with pytest.raises(SetupError, match="no bucket called absent"):
        Store("s3://absent/run").exists("a")


def test_wrong_and_missing_keys_are_named(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "wrong")
    with pytest.raises(SetupError, match=r"refuses the keys \(InvalidAccessKeyId\)"):
        Store(s3.url).keys()
    assert len(s3.requests) == 1
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(SetupError, match="AWS_SECRET_ACCESS_KEY"):
        Store(s3.url).keys()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_ENDPOINT_URL", "127.0.0.1:9000"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:port"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999"),
        ("AWS_REGION", "us-east-1\r"),
        ("AWS_ACCESS_KEY_ID", "testing\r"),
        ("DELEGATE_LEASE_SECONDS", "soon"),
    ],
)
def test_a_mistyped_variable_is_named(s3, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name), Store(s3.url).locked():
        pass


def test_a_profile_gives_keys_and_region(s3, monkeypatch, tmp_path):
    (tmp_path / "config").write_text(
        "[profile lab]\nregion = eu-west-1\naws_access_key_id = testing\n"
        "aws_secret_access_key = x\n[profile empty]\n"
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert Store(s3.url).create("a", "")
    assert link.current_account().region == "eu-west-1"
    monkeypatch.setenv("AWS_PROFILE", "lob")
    with pytest.raises(SetupError, match=r"\(lob\) could not be found"):
        link.current_account()


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "no answer in time")])
def test_an_endpoint_that_never_answered_is_given_up_soon(s3, monkeypatch, listens, cause):
    monkeypatch.setattr(link, "FIRST_CONTACT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(SetupError, match=f"cannot be reached .*{cause}"):
            Store(s3.url).read("a")


@pytest.mark.parametrize("size", [300_000, 6 * 2**20], ids=["whole", "in parts"])
def test_an_upload_that_is_cut_leaves_the_old_object(s3, store, impatient, monkeypatch, size):
    monkeypatch.setattr(bucket, "PART_BYTES", 5 * 2**20)
    s3.cut_after(200_000)
    with pytest.raises(StoreError, match="What was stored before is intact"):
        store.write("a", bytes(size))
    s3.restore()
    assert (store.keys(), store.read("a")) == (["a"], b"old")


def test_a_passing_outage_is_waited_out(s3, store):
    content = random.Random(0).randbytes(300_000)
    s3.cut_after(200_000)
    with ThreadPoolExecutor() as pool:
        written = pool.submit(store.write, "a", content)
        s3.down.wait()
        s3.restore()
        written.result()
    assert store.local("a").read_bytes() == content


def test_an_upload_that_always_fails_is_given_up_though_others_succeed(s3, store, monkeypatch):
    monkeypatch.setenv("DELEGATE_S3_PATIENCE", "1")
    s3.loses_answer = lambda request: request.startswith("PUT") and request.endswith("/a")
    with store.locked(), pytest.raises(StoreError, match="has been failing for"):
        store.write("a", "new")


def test_a_failed_part_is_sent_again_alone(s3, store, monkeypatch):
    monkeypatch.setattr(bucket, "PART_BYTES", 5 * 2**20)
    once, content = [True], random.Random(0).randbytes(11 * 2**20)
    s3.fails = lambda request: "partNumber=3" in request and once and once.pop()
    store.write("a", content)
    sent = [sum(f"partNumber={n}" in each for each in s3.requests) for n in (1, 2, 3)]
    assert (sent, store.read("a") == content) == ([1, 1, 2], True)


def test_time_that_went_well_is_no_part_of_an_outage(s3, store, monkeypatch):
    monkeypatch.setenv("DELEGATE_S3_PATIENCE", "0.5")
    once = [True]
    s3.fails = lambda request: once and once.pop() and not time.sleep(1)
    store.write("a", "new")
    assert store.read("a") == b"new"


def test_a_slow_upload_is_not_taken_for_silence(s3, store, impatient, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(link, "SILENCE_SECONDS", 0.2)
        s3.seconds_a_megabyte = 2
        store.write("a", bytes(500_000))
    assert len(store.read("a")) == 500_000


@pytest.mark.parametrize("header", [b"if-none-match", b"if-match"])
def test_a_service_that_ignores_conditions_is_never_trusted_with_a_lock(s3, store, header):
    s3.rewrite = lambda start: start.replace(header + b":", b"x-ignored:")
    with pytest.raises(SetupError, match="does not honour"), store.locked():
        pass
    with pytest.raises(SetupError, match="does not honour"):
        store.create("a", "a rival's")
    assert (bucket.Bucket(store.location).keys(""), store.read("a")) == (["a"], b"old")


@pytest.mark.parametrize(
    "setting",
    [
        "endpoint_url = {}",
        "services = own\n[services own]\ns3 =\n  endpoint_url = {}",
        "s3 =\n  endpoint_url = {}",
    ],
)
def test_a_profiles_endpoint_is_used(s3, monkeypatch, tmp_path, setting):
    (tmp_path / "config").write_text(f"[profile lab]\n{setting.format(s3.endpoint)}\n")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert link.current_account().endpoint == s3.endpoint
    assert Store(s3.url).create("a", "")


def test_a_private_authority_is_trusted_once_it_is_named(s3, store, monkeypatch, tmp_path):
    monkeypatch.setattr(link, "FIRST_CONTACT_SECONDS", 1)
    with behind_tls(s3.endpoint, tmp_path) as (endpoint, authority):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        with pytest.raises(SetupError, match="cannot be reached"):
            store.read("a")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "absent"))
        with pytest.raises(SetupError, match="Correct AWS_CA_BUNDLE"):
            store.read("a")
        monkeypatch.setattr(link, "FIRST_CONTACT_SECONDS", 30)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(authority))
        assert store.read("a") == b"old"


def test_bytes_are_had_without_a_usable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert copies.content("a", lambda: b"fetched") == b"fetched"


def test_fetching_bytes_may_take_a_file_without_waiting_for_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(Lock, "held", partialmethod(Lock.held, patience=0))

    def fetch():
        return copies.file("a", ".shard", 5, lambda file: file.write(b"whole")).read_bytes()[:3]

    assert copies.content("a", fetch) == b"who"


def test_a_creator_whose_answer_was_lost_knows_that_it_won(s3, store):
    store.prove()
    lost = [True]
    s3.loses_answer = lambda request: lost and lost.pop()
    assert store.create("claim", "same")
    assert not lost
    assert not store.create("claim", "same")


def test_the_lock_of_a_killed_process_expires(store, monkeypatch):
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "1")
    script = """
import os, sys
from delegate.runtime.store import Store
with Store(sys.argv[1]).locked():
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, store.location]).returncode == -9
    with store.locked():
        store.write("a", "new")
    assert (store.keys(), store.read("a")) == (["a"], b"new")


def test_a_writer_that_lost_the_lock_changes_nothing(store, stalling):
    with store.locked():
        with Store(store.location).locked():
            pass
        for change in (
            lambda: store.write("a", "stale"),
            lambda: (store / "inner").create("b", "stale"),
            lambda: store.delete("a"),
        ):
            with pytest.raises(LostLockError, match="Another process took"):
                change()
    assert (store.keys(), store.read("a")) == (["a"], b"old")


@pytest.mark.parametrize("key", ["a", "fresh"])
def test_a_write_that_arrives_after_the_successors_is_refused(s3, store, stalling, key):
    successor, once = Store(store.location), threading.Lock()

    def overtake(request):
        if request.startswith("PUT") and request.endswith(f"/{key}") and once.acquire(False):
            with successor.locked():
                successor.write(key, "new")

    s3.on_request = overtake
    with store.locked(), pytest.raises(LostLockError):
        store.write(key, "stale")
    assert store.read(key) == b"new"


@pytest.mark.parametrize(
    ("meanwhile", "left"),
    [("nothing", {"b": b"ours"}), ("another machine", {"a": b"theirs"}), ("deletion", {})],
)
def test_unsent_files_are_continued_unless_the_bucket_has_moved_on(
    s3, store, impatient, tmp_path, monkeypatch, meanwhile, left
):
    with pytest.raises(StoreError), store.staged() as folder:
        (folder / "a").rename(folder / "b").write_text("ours")
        s3.down.set()
    s3.restore()
    if meanwhile == "another machine":
        with monkeypatch.context() as other:
            other.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
            with store.staged() as folder:
                (folder / "a").write_text("theirs")
    elif meanwhile == "deletion":
        for key in bucket.Bucket(store.location).keys(""):
            store.delete(key)
    with store.staged():
        pass
    assert {key: store.read(key) for key in bucket.Bucket(store.location).keys("")} == left


def test_a_copy_is_fetched_once_and_never_stale(s3, store):
    assert store.local("a") == store.local("a")
    assert sum(each.startswith("GET") and each.endswith("/a") for each in s3.requests) == 1
    store.write("a", "new")
    assert store.local("a").read_text() == "new"


def test_the_cache_keeps_its_bound_and_the_copies_in_use(store, tmp_path, monkeypatch):
    monkeypatch.setenv("DELEGATE_CACHE_GB", str(5_000 / 1e9))
    in_use, fetched = store.local("a"), []
    os.utime(in_use, (0, 0))

    def get(number):
        return copies.content(str(number), lambda: fetched.append(number) or bytes([number]) * 900)

    for number in range(20):
        assert get(number) == bytes([number]) * 900
        assert sum(path.stat().st_size for path in in_use.parent.iterdir()) <= 5_000
    get(19), get(0)
    assert fetched == [*range(20), 0]
    assert in_use.read_text() == "old"

    for path in set(in_use.parent.iterdir()) - {in_use}:
        path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert get(19) == bytes([19]) * 900
