"""A run on S3, from data on S3, is the run that a folder gives."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from delegate.runtime.errors import StoppedError, StoreError
from delegate.runtime.store import Store
from training.data.synthetic import synthesize
from training.networks.runs import is_finished, list_checkpoints, open_checkpoint
from training.players import PlayerSettings, resolve

pytestmark = pytest.mark.usefixtures("small_windows")


def test_the_weights_are_the_same_from_a_bucket_and_after_a_stop(
    s3, start, run, before_step, monkeypatch
):
    monkeypatch.setenv("DELEGATE_CACHE_GB", "0.00005")
    here, data, out = start(), f"{s3.url}/data", f"{s3.url}/run"
    synthesize(data, 2000)
    before_step(9, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(StoppedError):
        start(out, data)
    assert (open_checkpoint(out).step, is_finished(out)) == (9, False)
    there = start(out, data)
    assert there.digest == here.digest
    assert set(Store(out).keys()) - {"checkpoints/step-000000009.safetensors"} == set(
        Store(run).keys()
    )
    for player in (out, there.checkpoint):
        assert resolve(player, PlayerSettings()).digest == here.digest
    again = {"epochs": 1, "max_positions": 100}
    tuned = start(run / "tuned", init_from=f"{out}/", **again)
    assert tuned.digest == start(run / "alike", init_from=str(run), **again).digest
    assert start(run / "tuned", init_from=out, **again).digest == tuned.digest


def test_no_reader_sees_half_a_checkpoint(s3, start, before_step, monkeypatch):
    monkeypatch.setenv("DELEGATE_S3_PATIENCE", "0")
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "0.5")
    out, unbroken = f"{s3.url}/run", start()
    before_step(unbroken.last_epoch.step, lambda _: s3.cut_after(100_000))
    with pytest.raises(StoreError, match=r"safetensors cannot be written"):
        start(out)
    s3.restore()
    [first] = list_checkpoints(out)
    assert open_checkpoint(out).step == first.step < unbroken.last_epoch.step

    # This time the outage passes, and the run outlasts it.
    monkeypatch.delenv("DELEGATE_S3_PATIENCE")
    s3.cut_after(100_000)
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(start, out)
        assert s3.down.wait(200)
        s3.restore()
        assert resumed.result().digest == open_checkpoint(out).digest == unbroken.digest
