"""The step cache on S3, which several machines share."""

import threading

import pytest

from delegate.dashboard.underway import running_steps
from delegate.research.checkout import Checkout
from delegate.research.command import CommandStep
from delegate.research.steps import Result
from delegate.runtime.store import Store

FLOUR = """[steps.flour]
kind = "command"
shared = true
run = "echo milled >> $CALLS; echo $DELEGATE_SEED > $DELEGATE_OUT/sack; echo {}"

[steps.bake]"""


@pytest.fixture
def store(lab, s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lab.write("delegate.toml", f'store = "{s3.url}/lab"')
    return Store(f"{s3.url}/lab")


def test_commands_get_real_folders_and_another_machine_repeats_nothing(
    lab, store, tmp_path, monkeypatch
):
    lab.edit("[steps.bake]", FLOUR)
    lab.hook('grep -qx $DELEGATE_SEED "$(echo $DELEGATE_INPUTS | cut -d\\" -f4)/sack" || exit 1')
    lab.commit()
    before = lab.git("rev-parse", "HEAD")
    assert lab("study run cake --json").verdicts == ["supported"]
    assert sum(key.endswith("/out/sack") for key in store.keys("steps")) == 3
    assert not list((tmp_path / "cache" / "delegate" / "mirrors").iterdir())

    lab.git("reset", "--quiet", "--hard", before)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
    assert lab("study run cake --json").verdicts == ["supported"]
    assert len(lab.calls) == 9


def test_an_input_in_a_bucket_is_registered_by_its_content(lab, store):
    lab.edit("sugar = 0", f'sugar = 0\ninputs = ["{store}/pantry"]')
    assert "there is nothing at s3://" in lab("study check cake", code=2).err
    store.write("pantry/eggs", "6")
    lab("study register cake")
    store.write("pantry/eggs", "5")
    assert "pantry" in lab("study run cake", code=2).err


def test_the_dashboard_finds_a_running_steps_history(lab, store, monkeypatch):
    seen = []

    def run(step, job):
        job.out.write("train_history.json", "[]")
        [running] = running_steps(Checkout.around(lab.root))
        while not running.histories():
            threading.Event().wait(0.01)
        seen.extend(running.histories())
        return Result({})

    monkeypatch.setattr(CommandStep, "run", run)
    lab("study run cake", code=1)
    assert seen == [("train_history.json", b"[]")]
