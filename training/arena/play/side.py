"""The settings of one side of a game: how it searches, and what limits it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated

from pydantic import ConfigDict, Field, field_validator

from delegate.runtime.errors import InputError
from delegate.runtime.settings import Formerly, validated
from engine.arena import MoveTime, TimeLimit
from training.arena.play.time_control import TimeControl
from training.players import PlayerSettings

LENIENT_MARGIN = 60_000
"""A `time_margin` that only an engine that has hung oversteps."""


class SideSettings(PlayerSettings):
    model_config = ConfigDict(title="How a player searches")

    tc: Annotated[str | None, Formerly(None)] = None
    """A clock, as BASE+INCREMENT in seconds, like 10+0.1. It replaces sims and movetime."""
    time_margin: Annotated[int, Formerly(LENIENT_MARGIN)] = Field(100, ge=0, le=86_400_000)
    """Milliseconds by which a player may overstep its clock or movetime before it loses."""
    depth: int | None = Field(None, ge=1, le=200)
    """An outside engine's depth. Without it or a time limit, `uci:` engines get `sims` as nodes,
    and `stockfish:ELO` a depth that suits ELO."""
    option: list[str] = Field(default_factory=list)
    """A UCI option of an outside engine, as NAME=VALUE. Repeatable."""
    hang_seconds: float = Field(60, gt=0, le=86_400)
    """An outside engine without a time limit that takes this long over a move has hung."""

    @field_validator("tc")
    @classmethod
    def _is_a_clock(cls, text: str | None) -> str | None:
        return None if text is None else str(TimeControl.parse(text))

    @field_validator("option")
    @classmethod
    def _are_assignments(cls, options: list[str]) -> list[str]:
        for option in options:
            if "=" not in option:
                raise ValueError(f"write {option!r} as NAME=VALUE.")
        return options

    @property
    def limit(self) -> str:
        """The setting that limits our own search."""
        return "tc" if self.tc else "movetime" if self.movetime else "sims"

    def limits(self) -> dict[str, object]:
        """That setting with its value, and the margin if it is a time."""
        margin = {} if self.limit == "sims" else {"time_margin": self.time_margin}
        return {self.limit: getattr(self, self.limit), **margin}

    def time_limit(self) -> TimeLimit | None:
        margin = timedelta(milliseconds=self.time_margin)
        if self.tc:
            return TimeControl.parse(self.tc).clock(margin)
        return MoveTime(timedelta(milliseconds=self.movetime), margin) if self.movetime else None

    def deeper(self, times: int) -> "SideSettings":
        """These settings with so many `times` the search."""
        if self.tc:
            return self.overridden([f"tc={TimeControl.parse(self.tc).scaled(times)}"], "deeper")
        return self.overridden([f"{self.limit}={getattr(self, self.limit) * times}"], "deeper")

    def overridden(self, assignments: Sequence[str], source: str) -> "SideSettings":
        """These settings with each `KEY=VALUE` applied. `option=NAME=VALUE` adds an option."""
        values = self.model_dump(exclude_unset=True)
        for assignment in assignments:
            key, equals, value = assignment.partition("=")
            if not equals:
                raise InputError(f"{source}: write {assignment!r} as KEY=VALUE, like sims=400.")
            key = key.replace("-", "_")
            values[key] = [*values.get(key, []), value] if key == "option" else value
        return validated(SideSettings, values, source)
