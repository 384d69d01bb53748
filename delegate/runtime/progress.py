"""Progress on standard error: a bar with time left on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from delegate.runtime.output import duration, note, plain

SECONDS_BETWEEN_LINES = 10


class Report(Protocol):
    def __call__(self, done: float, detail: str = "") -> None:
        """Say how much is done in all, with an optional word on how it is going."""


@contextmanager
def progress(title: str, total: float | None, done: float = 0) -> Iterator[Report]:
    """Show the progress of one job. `done` is what an earlier attempt already finished."""
    if not sys.stderr.isatty():
        yield _Lines(title, total, done)
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(plain(title), total=total, completed=int(done), detail="")
        yield lambda done, detail="": bar.update(task, completed=done, detail=plain(detail))


class _Lines:
    def __init__(self, title: str, total: float | None, done: float) -> None:
        self._title, self._total, self._first = title, total, done
        self._started = self._printed = time.monotonic()

    def __call__(self, done: float, detail: str = "") -> None:
        now = time.monotonic()
        if now - self._printed < SECONDS_BETWEEN_LINES:
            return
        self._printed = now
        parts = [f"{done:,.0f} of {self._total:,.0f}" if self._total else f"{done:,.0f}"]
        if self._total and self._first < done < self._total:
            rate = (done - self._first) / (now - self._started)
            parts.append(f"{duration((self._total - done) / rate)} left")
        note(f"{self._title}: {', '.join(filter(None, [*parts, detail]))}")
