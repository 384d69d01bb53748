"""One Stockfish a core, each replaced when it crashes or hangs."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue

from delegate.runtime.errors import EngineError
from delegate.runtime.output import note
from engine._native.data import StopFlag, Teacher

Lesson = Callable[[Teacher], bytes]
"""Labels one game. It gives the same records whichever teacher takes it, and however often."""

ATTEMPTS = 3
LESSONS_AHEAD = 8
"""For each worker, so that none idles behind a long game."""


def teach(
    lessons: Iterator[Lesson], start: Callable[[StopFlag], Teacher], workers: int
) -> Generator[bytes, None, None]:
    """The records of each lesson, in the lessons' order. Closing this ends every engine."""
    stop = StopFlag()
    idle: SimpleQueue[Teacher] = SimpleQueue()

    def attempt(lesson: Lesson) -> bytes:
        teacher = None
        with suppress(Empty):
            teacher = idle.get_nowait()
        teacher = teacher or start(stop)
        records = lesson(teacher)
        idle.put(teacher)
        return records

    def take(lesson: Lesson) -> bytes:
        for _ in range(ATTEMPTS - 1):
            try:
                return attempt(lesson)
            except EngineError as error:
                note(f"{error} Starting another, and this game again.")
        try:
            return attempt(lesson)
        except EngineError as error:
            raise EngineError(
                f"{error} That was the last of {ATTEMPTS} tries at one game. The games before it "
                "are saved: check Stockfish, or raise --timeout, and run the command again."
            ) from error

    pool = ThreadPoolExecutor(workers, initializer=_yield_to_engines)
    try:
        waiting: deque[Future[bytes]] = deque()
        while True:
            ahead = islice(lessons, LESSONS_AHEAD * workers - len(waiting))
            waiting.extend(pool.submit(take, lesson) for lesson in ahead)
            if not waiting:
                return
            yield waiting.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        while not idle.empty():
            idle.get()


def _yield_to_engines() -> None:
    """Keep this thread from interrupting a search for each line of its output.

    With every core busy it then runs once the search ends, and reads all the lines at once.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
