"""A worker's Stockfish, which is kept from game to game and replaced when it crashes or hangs."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from delegate.runtime.errors import EngineError
from delegate.runtime.output import note
from engine._native.data import StopFlag, Teacher

Lesson = Callable[[Teacher], bytes]
"""Labels one game. It gives the same records whichever teacher takes it, and however often."""

ATTEMPTS = 3


class Teaching:
    """Turns lessons into records, on the thread that made it."""

    def __init__(self, start: Callable[[StopFlag], Teacher]) -> None:
        _yield_to_engines()
        self._start, self._stop = start, StopFlag()
        self._idle: Teacher | None = None

    def __call__(self, lesson: Lesson) -> bytes:
        for _ in range(ATTEMPTS - 1):
            try:
                return self._attempt(lesson)
            except EngineError as error:
                note(f"{error} Starting another, and this game again.")
        try:
            return self._attempt(lesson)
        except EngineError as error:
            raise EngineError(
                f"{error} That was the last of {ATTEMPTS} tries at one game. The games before it "
                "are saved: check Stockfish, or raise --timeout, and run the command again."
            ) from error

    def stop(self) -> None:
        self._stop.set()
        self._idle = None

    def _attempt(self, lesson: Lesson) -> bytes:
        teacher, self._idle = self._idle or self._start(self._stop), None
        records = lesson(teacher)
        self._idle = teacher
        return records


def _yield_to_engines() -> None:
    """Keep this thread from interrupting a search for each line of its output.

    With every core busy it then runs once the search ends, and reads all the lines at once.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
