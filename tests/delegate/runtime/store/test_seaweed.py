"""What the store relies on, against a second S3 server."""

import random
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
import seaweed

from delegate.runtime.errors import BusyError, LostLockError, SetupError
from delegate.runtime.store import Store, bucket
from delegate.runtime.store.leases import Lease


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    with seaweed.serving(tmp_path_factory.mktemp("seaweed")) as variables:
        yield variables


@pytest.fixture
def store(variables, tmp_path, monkeypatch):
    for name, value in (variables | {"XDG_CACHE_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return Store(f"s3://{seaweed.BUCKET}/{secrets.token_hex(4)}")


def test_all_that_the_store_asks_of_a_service(store, monkeypatch):
    """One test, so that one worker starts the server."""
    store.prove()
    large = random.Random(0).randbytes(bucket.PART_BYTES + 5)
    with store.locked():
        for key, content in [("a/small", b"old"), ("a/small", b"new"), ("large", large)]:
            store.write(key, content)
    assert (store.keys(), store.top_keys()) == (["a/small", "large"], ["large"])
    assert store.read("a/small", range(1, 9)) == b"ew"
    assert store.local("large").read_bytes() == large
    store.delete("large")
    assert (store.exists("large"), store.read("large")) == (False, None)

    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: store.create("claim", str(number)), range(8)))
    assert won.count(True) == 1
    assert store.read("claim") == str(won.index(True)).encode()

    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "3")
    with store.locked(), pytest.raises(BusyError), Store(store.location).locked():
        pass
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "0.1")
    monkeypatch.setattr(Lease, "_keep_renewing", lambda self: None)
    with store.locked():
        with Store(store.location).locked():
            pass
        with pytest.raises(LostLockError):
            store.write("a/small", "stale")

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", seaweed.READER)
    assert store.read("a/small") == b"new"
    with pytest.raises(SetupError, match=r"cannot be deleted.*refuses the keys"):
        store.delete("a/small")
