"""Datasets on S3 are those of a folder, and are read without being fetched whole."""

import numpy as np
import pytest

from delegate.runtime.errors import FormatError, InputError, LostLockError, StoreError
from delegate.runtime.store.leases import Lease
from engine._native.data import synthetic_game
from training.data import shards, writer
from training.data.dataset import Dataset
from training.data.info import info
from training.data.label import label
from training.data.merge import merge
from training.data.settings import LabelSettings
from training.data.synthetic import synthesize

pytestmark = pytest.mark.usefixtures("small_shards", "small_windows")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "delegate" / "copies"


@pytest.fixture
def local(tmp_path, small_shards):
    return synthesize(str(tmp_path / "a"), 2000)


@pytest.fixture
def remote(s3, small_shards):
    return synthesize(f"{s3.url}/a", 2000)


def epoch_of(positions, epoch=0):
    for start in range(0, len(positions), 50):
        yield positions.batch("planes", seed=1, epoch=epoch, start=start, size=50)["planes"]


def test_labelling_continues_in_a_bucket_and_gives_the_folders_dataset(s3, tmp_path):
    for place in (f"{s3.url}/d", str(tmp_path / "d")):
        for positions in (100, 300):
            label(place, LabelSettings(positions=positions, depth=1, workers=1))
    there, here = info(f"{s3.url}/d"), info(str(tmp_path / "d"))
    assert all(there[key] == here[key] for key in there.keys() - {"dataset", "origins"})


def test_an_outage_in_mid_upload_loses_and_doubles_nothing(s3, local, monkeypatch):
    monkeypatch.setenv("DELEGATE_S3_PATIENCE", "0")
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "0.5")
    s3.on_request = lambda request: "/shards/00002" in request and s3.cut_after(20_000)
    with pytest.raises(StoreError, match="Run the command again"):
        synthesize(f"{s3.url}/a", 2000)
    s3.on_request = lambda request: None
    s3.restore()
    assert Dataset(f"{s3.url}/a").entries == local.entries[:2]
    resumed = synthesize(f"{s3.url}/a", 2000)
    assert (resumed.entries, resumed.store.keys()) == (local.entries, local.store.keys())


def test_a_writer_that_wakes_after_its_successor_harms_nothing(s3, local, monkeypatch):
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "0.1")
    monkeypatch.setattr(Lease, "_keep_renewing", lambda self: None)
    origin = local.manifest.parts[0].origin
    with pytest.raises(LostLockError), writer.writing(f"{s3.url}/a", origin) as stalled:
        stalled.add(synthetic_game(0, 0, origin.lines), 1)
        stalled.save(close=False)
        synthesize(f"{s3.url}/a", 2000)
    assert info(f"{s3.url}/a")["fingerprint"] == local.fingerprint


def test_the_first_batch_comes_before_the_dataset(s3, monkeypatch):
    monkeypatch.setattr(writer, "SHARD_POSITIONS", 4000)
    monkeypatch.setattr(shards, "PAGE", 64)
    dataset = synthesize(f"{s3.url}/a", 12_000)
    s3.downloaded = 0
    training, _ = dataset.split(0.05)
    next(epoch_of(training))
    assert 0 < s3.downloaded < dataset.bytes / 4


@pytest.mark.parametrize("share", [1e-9, 0.3, 0.999999])
def test_both_sides_are_the_folders(local, remote, everything, monkeypatch, share):
    monkeypatch.setattr(shards, "PAGE", 32)
    here = local.split(share)
    monkeypatch.setattr(shards, "PAGE", 100)
    for ours, theirs in zip(here, remote.split(share), strict=True):
        assert np.array_equal(everything(ours)["planes"], everything(theirs)["planes"])


def test_a_dataset_larger_than_the_cache_is_fetched_once_an_epoch(
    s3, local, remote, cache, monkeypatch
):
    monkeypatch.setenv("DELEGATE_CACHE_GB", str(remote.bytes / 4 / 1e9))
    s3.requests.clear()
    for ours, theirs in zip(*(epoch_of(each.split(0)[0]) for each in (local, remote)), strict=True):
        assert np.array_equal(ours, theirs)
    assert len(s3.requests) == sum(-(-entry.positions // 100) for entry in remote.entries)
    assert 0 < sum(path.stat().st_size for path in cache.iterdir()) <= remote.bytes / 4


def test_a_dataset_that_fits_the_cache_is_fetched_once(s3, remote):
    list(epoch_of(remote.split(0.2)[0]))
    s3.requests.clear()
    list(epoch_of(Dataset(remote.store.location).split(0.2)[0], epoch=1))
    assert [request.rpartition("/")[2] for request in s3.requests] == ["manifest.json"]


def test_a_damaged_shard_is_named_and_not_kept(remote, everything):
    key = remote.entries[1].path
    good = remote.store.read(key)
    for bad, fault in [(good[:-100], "is truncated"), (good[:-1] + b"!", "does not have the")]:
        remote.store.write(key, bad)
        with pytest.raises(FormatError, match=f"s3://.*/{key} {fault}"):
            everything(remote)
    remote.store.delete(key)
    with pytest.raises(FormatError, match=f"s3://.*/{key} does not exist"):
        everything(remote)
    remote.store.write(key, good)
    assert len(everything(remote)["planes"]) == remote.positions


def test_a_merge_may_list_what_is_in_a_bucket(s3, remote, local, tmp_path, everything):
    other = synthesize(f"{s3.url}/b", 300, seed=1, lines=3)
    inside = merge([f"{s3.url}/a", f"{s3.url}/b"], f"{s3.url}/deep/ab")
    assert inside.entries[0].path.startswith("../../a/shards/")
    mixed = merge([local.store.location, f"{s3.url}/b"], str(tmp_path / "ab"))
    assert len(everything(inside)["planes"]) == remote.positions + other.positions
    assert np.array_equal(everything(inside)["scores"], everything(mixed)["scores"])
    with pytest.raises(InputError, match="is on this machine"):
        merge([str(tmp_path / "ab")], f"{s3.url}/c")
