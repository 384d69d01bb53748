"""Tasks are sent in bundles, to spread Ray's overhead. This sizes them, and runs one."""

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
"""How long a bundle should take. Ray's few milliseconds for each are then under 1%."""
MOST_TASKS = 1024
NOTES_KEPT = 3

_workers: dict[str, PoolWorker[Any, Any]] = {}
"""The one worker of this process, by the id of the function that started it."""


@dataclass
class BundleResult:
    node: str
    results: list[Any] = field(default_factory=list)
    error: DelegateError | None = None
    """What the task after the last result raised."""
    seconds: float = 0
    notes: list[str] = field(default_factory=list)
    """The last lines that the tasks wrote to standard error."""


def next_size(tasks: int, seconds: float) -> int:
    """The size of the next bundle, given the last one's. It grows slowly, as tasks vary."""
    return max(min(int(SECONDS * tasks / max(seconds, 1e-6)), 4 * tasks, MOST_TASKS), 1)


def perform(node: str, name: str, fetch_start: Callable[[], bytes], tasks: bytes) -> bytes:
    """A pickled `BundleResult`. The worker stays in this process for the bundles that follow."""
    result, succeeded = BundleResult(node), False
    try:
        with redirect_stderr(io.StringIO()) as written:
            if name not in _workers:
                _stop_worker()
                _workers[name] = pickle.loads(fetch_start())()
            started = time.monotonic()
            for task in pickle.loads(tasks):
                result.results.append(_workers[name](task))
        result.seconds, succeeded = time.monotonic() - started, True
    except DelegateError as error:
        result.error = error
    finally:
        if not succeeded:
            _stop_worker()
    result.notes = written.getvalue().splitlines()[-NOTES_KEPT:]
    return pickle.dumps(result)


def _stop_worker() -> None:
    while _workers:
        _workers.popitem()[1].stop()
