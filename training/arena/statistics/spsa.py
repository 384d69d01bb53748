"""SPSA: nudge every constant at once, play the nudge against its opposite, follow the winner."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

Setpoint = dict[str, float]

TRAVEL = 20
"""The steps that a constant would move in a whole run if one nudge led by a point in every pair.
With steps that cost 5 to 10 Elo, that forgets the start and still settles."""
MOST_PER_POINT = 0.05


class Constant(NamedTuple):
    start: float
    step: float
    low: float
    high: float

    def within_range(self, value: float) -> float:
        return min(max(value, self.low), self.high)


@dataclass
class Spsa:
    constants: Mapping[str, Constant]
    pairs: int
    """Those of the whole run."""
    seed: int
    path: list[Setpoint] = field(init=False)
    """The values at the start, and after each round."""

    def __post_init__(self) -> None:
        self.path = [{name: constant.start for name, constant in self.constants.items()}]

    def rivals(self) -> tuple[Setpoint, Setpoint]:
        """The two sides of the next round."""
        return self._moved(1), self._moved(-1)

    def learn(self, lead: int) -> None:
        """Takes the first rival's wins less its losses."""
        self.path.append(self._moved(lead * min(TRAVEL / self.pairs, MOST_PER_POINT)))

    def best(self) -> Setpoint:
        """The mean over the later half of the run, in which luck averages out."""
        later = self.path[len(self.path) // 2 :]
        return {name: float(f"{fmean(at[name] for at in later):.3g}") for name in self.constants}

    def _moved(self, steps: float) -> Setpoint:
        dice, here = random.Random(f"{self.seed} {len(self.path)}"), self.path[-1]
        return {
            name: constant.within_range(here[name] + steps * constant.step * dice.choice((-1, 1)))
            for name, constant in self.constants.items()
        }
