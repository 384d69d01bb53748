"""Tasks travel in bundles that are worth the trip. This sizes them, and runs one on a node."""

import io
import pickle
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from typing import Any

from delegate.cluster.work import PoolWorker
from delegate.runtime.errors import DelegateError

SECONDS = 0.5
"""A bundle's work. Ray takes a few milliseconds for each, which is then under 1%."""
MOST_TASKS = 1024
NOTES_KEPT = 3

_workers: dict[str, PoolWorker[Any, Any]] = {}
"""The one worker of this process, under the name of what started it."""


@dataclass
class BundleResult:
    node: str
    results: list[Any] = field(default_factory=list)
    error: DelegateError | None = None
    """That of the task after the last result."""
    seconds: float = 0
    notes: list[str] = field(default_factory=list)
    """The last lines that the tasks wrote to standard error."""


def next_size(tasks: int, seconds: float) -> int:
    """The bundle to follow one of so many tasks and seconds. It grows warily, as tasks vary."""
    return max(min(int(SECONDS * tasks / max(seconds, 1e-6)), 4 * tasks, MOST_TASKS), 1)


def perform(node: str, name: str, fetch_start: Callable[[], bytes], tasks: bytes) -> bytes:
    """A pickled `BundleResult`. The worker stays in this process for the bundles that follow."""
    outcome, is_whole = BundleResult(node), False
    try:
        with redirect_stderr(io.StringIO()) as written:
            if name not in _workers:
                _dismiss()
                _workers[name] = pickle.loads(fetch_start())()
            started = time.monotonic()
            for task in pickle.loads(tasks):
                outcome.results.append(_workers[name](task))
        outcome.seconds, is_whole = time.monotonic() - started, True
    except DelegateError as error:
        outcome.error = error
    finally:
        if not is_whole:
            _dismiss()
    outcome.notes = written.getvalue().splitlines()[-NOTES_KEPT:]
    return pickle.dumps(outcome)


def _dismiss() -> None:
    while _workers:
        _workers.popitem()[1].stop()
