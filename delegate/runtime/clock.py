"""Time that leaves out the pauses in which this process did not run, as on a sleeping laptop."""

import time

LONGEST_GAP_SECONDS = 5


class Stopwatch:
    """Read it more often than `LONGEST_GAP_SECONDS`. A longer gap is taken for a pause."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last, self._last_on_wall = time.monotonic(), time.time()
        self.pauses = 0

    def read(self) -> float:
        now, on_wall = time.monotonic(), time.time()
        # The monotonic clock runs on for a stopped process, and the wall clock also in sleep.
        if max(now - self._last, on_wall - self._last_on_wall) > LONGEST_GAP_SECONDS:
            self.pauses += 1
        self._seconds += min(now - self._last, LONGEST_GAP_SECONDS)
        self._last, self._last_on_wall = now, on_wall
        return self._seconds
