"""A clock as engine developers write it, in seconds: `10+0.1`, `60`, `1:30+1` or `40/60+0.6`."""

import re
from datetime import timedelta
from typing import NamedTuple, Self

from engine.arena import GameClock

LONGEST_SECONDS = 86_400
RESOLUTION = 0.001
"""UCI counts in milliseconds."""

_SECONDS = r"[0-9]{1,9}(?:\.[0-9]{1,9})?|\.[0-9]{1,9}"
_FORM = re.compile(rf"(?:([1-9][0-9]{{0,3}})/)?(?:([0-9]{{1,4}}):)?({_SECONDS})(?:\+({_SECONDS}))?")


class TimeControl(NamedTuple):
    base: float
    increment: float
    moves: int | None = None
    """After every so many moves, `base` is added again."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`, in words for the user."""
        found = _FORM.fullmatch(text.replace(" ", ""))
        if not found:
            raise ValueError(f"write {text!r:.60} as BASE+INCREMENT in seconds, like 10+0.1.")
        moves, minutes, seconds, added = found.groups()
        base, increment = 60 * int(minutes or 0) + float(seconds), float(added or 0)
        if (
            base < RESOLUTION
            or 0 < increment < RESOLUTION
            or max(base, increment) > LONGEST_SECONDS
        ):
            raise ValueError(
                f"in {text!r}, the base and any increment must be from {RESOLUTION} to "
                f"{LONGEST_SECONDS:,} seconds."
            )
        return cls(round(base, 3), round(increment, 3), int(moves) if moves else None)

    def __str__(self) -> str:
        """The form of PGN's `TimeControl` tag."""
        period = f"{self.moves}/" if self.moves else ""
        increment = f"+{self.increment:.9g}" if self.increment else ""
        return f"{period}{self.base:.9g}{increment}"

    def scaled(self, factor: float) -> "TimeControl":
        base, increment = (round(factor * seconds, 3) for seconds in (self.base, self.increment))
        return TimeControl(max(base, RESOLUTION), increment, self.moves)

    def seconds_for(self, moves: int) -> float:
        """All the time that a side is given for so many moves."""
        periods = 1 + moves // self.moves if self.moves else 1
        return periods * self.base + moves * self.increment

    def clock(self, margin: timedelta) -> GameClock:
        base, increment = timedelta(seconds=self.base), timedelta(seconds=self.increment)
        return GameClock(base, increment, self.moves, margin)
