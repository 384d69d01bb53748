"""One of two ranks, started by torchrun. It does several runs, since starting is what costs."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

from delegate.runtime.errors import DelegateError
from delegate.runtime.store import Store
from training.trainer import loop, reports
from training.trainer.learner import Learner
from training.trainer.ranks import DismissedError, launched
from training.trainer.settings import TrainSettings
from training.trainer.train import train


def attempt(data, out, ranks, stop_at=None, **settings):
    """The follower is the one that gets the signal, and its clock runs at a pace of its own."""
    learn, steps = Learner.learn, []

    def counting(learner, batch, lr):
        steps.append(lr)
        if len(steps) == stop_at and not ranks.leads:
            os.kill(os.getpid(), signal.SIGTERM)
        return learn(learner, batch, lr)

    def clock():
        return len(steps) * (1 if ranks.leads else 7) + next(ticks) * 1e-6

    ticks, ending = iter(range(10**9)), "dismissed"
    with (
        mock.patch.object(Learner, "learn", counting),
        mock.patch.object(loop, "monotonic", clock),
        suppress(DismissedError),
    ):
        try:
            train(data, out, TrainSettings(**settings), ranks)
            ending = "finished"
        except DelegateError as error:
            ending = type(error).__name__
    return {"ending": ending, "rates": steps}


def main(data, folder, runs):
    reports.write_plot = lambda *_: None
    # As restarts do, these find earlier addresses on torchrun's board. Each rank is late in turn.
    for late in range(4):
        with launched("cpu") as ranks:
            assert ranks.highest(ranks.rank) == [1]
        time.sleep(0.2 * (ranks.rank == late % 2))
    with launched("cpu") as ranks:
        if not ranks.leads:
            Store.write = Store.delete = Store.locked = None
        told = {
            name: attempt(data, f"{folder}/{settings.pop('out', name)}", ranks, **settings)
            for name, settings in json.loads(runs).items()
        }
    threads = [file.read_text() for file in Path("/proc/self/task").glob("*/comm")]
    assert not any("gloo" in name for name in threads), threads
    Path(folder, f"{ranks.rank}.json").write_text(json.dumps(told))


if __name__ == "__main__":
    main(*sys.argv[1:])
