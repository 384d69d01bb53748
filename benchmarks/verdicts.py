"""Error rates and power of the verdicts on matches, and of a status that is tried many times.

Games are drawn at random and measured by the arena's own estimator. The tests run a few of these.
"""

import functools
import math
import random
from dataclasses import dataclass

from delegate.research.evidence import matches
from delegate.research.evidence.records import StepRecord
from delegate.research.evidence.verdicts import critical_at
from delegate.research.forecasting.power import MatchPower, Power
from delegate.research.statistics.intervals import Estimate, over_seeds
from delegate.research.statistics.levels import level_of
from delegate.runtime.output import table
from training.arena.statistics import elo
from training.steps.games import ELO_PER_GAME


@functools.cache
def recorded(pentanomial: tuple[int, ...]) -> StepRecord:
    """What a match step records of these pairs."""
    found, games = elo.difference(pentanomial), 2 * sum(pentanomial)
    points = sum(count * half_points for half_points, count in enumerate(pentanomial)) / 2
    metrics = dict(zip(("elo", "elo_low", "elo_high"), (found.elo, *found.interval), strict=True))
    metrics |= {"games": games, "score": points / games}
    return StepRecord(key="", metrics=metrics, artifacts={}, warnings=[], seconds=0, cpu_seconds=0)


@dataclass(frozen=True)
class Duel:
    lead: float
    pairs: int
    seeds: int
    between: float = 20
    """The standard deviation of the lead, from seed to seed."""
    draws: float = 0.15
    """Their share between equal players."""

    def play(self, dice: random.Random) -> matches.MatchTally:
        score = matches.score_at(dice.gauss(self.lead, self.between))
        drawn = self.draws * 2 * min(score, 1 - score)
        chances = [1 - score - drawn / 2, drawn, score - drawn / 2]
        pentanomial = [0] * 5
        for _ in range(self.pairs):
            pentanomial[sum(dice.choices(range(3), chances, k=2))] += 1
        return matches.tally_of(recorded(tuple(pentanomial)), "elo")

    def studies(self, count: int, played: int) -> tuple[float, list[Estimate]]:
        """The true Elo, and the estimates of studies that each draw from `played` matches."""
        dice, critical = random.Random(repr(self)), critical_at(level_of(1, 1), self.seeds)
        pool = [self.play(dice) for _ in range(played)]
        samples = (dice.choices(pool, k=self.seeds) for _ in range(count))
        estimates = [matches.over_matches([each], "elo", *critical) for each in samples]
        return matches.value_of(pool, "elo"), estimates

    def forecast(self, threshold: float) -> MatchPower:
        noise = ELO_PER_GAME / math.sqrt(2 * self.pairs)
        return MatchPower(Power("seeds", self.seeds, 1), threshold, self.pairs, noise, self.between)


def rates(duel: Duel, threshold: float, count: int, played: int) -> list[float]:
    """Intervals above the truth and below it, then power above `threshold`, and its forecast."""
    truth, estimates = duel.studies(count, played)
    return [
        sum(each.low > truth for each in estimates) / count,
        sum(each.high < truth for each in estimates) / count,
        sum(each.low > threshold for each in estimates) / count,
        duel.forecast(threshold).chance(truth - threshold),
    ]


def ever_decided(attempts: int, count: int, seeds: int = 3) -> list[float]:
    """How often a true effect of zero is ever supported, and ever refuted."""
    dice, supported, refuted = random.Random(attempts), 0, 0
    criticals = [critical_at(level_of(k + 1, 1), seeds).student for k in range(attempts)]
    for _ in range(count):
        tries = [over_seeds([dice.gauss() for _ in range(seeds)], each) for each in criticals]
        supported += any(each.low > 0 for each in tries)
        refuted += any(each.high < 0 for each in tries)
    return [supported / count, refuted / count]


DUELS = [
    (Duel(0, pairs=1, seeds=3), -400),
    (Duel(200, pairs=2, seeds=3), -100),
    (Duel(800, pairs=2, seeds=3), 0),
    (Duel(400, pairs=2, seeds=30), 200),
    (Duel(800, pairs=10, seeds=3), 300),
    (Duel(500, pairs=10, seeds=6, between=100), 200),
    (Duel(600, pairs=50, seeds=6, between=100), 350),
    (Duel(300, pairs=40, seeds=6), 200),
    (Duel(60, pairs=50, seeds=3), 0),
    (Duel(40, pairs=100, seeds=8), 0),
    (Duel(30, pairs=100, seeds=6, between=5, draws=0.7), 0),
]


def main() -> None:
    rows = [["Lead", "Pairs", "Seeds", "Too high", "Too low", "Above", "Power", "Forecast"]]
    for duel, threshold in DUELS:
        high, low, power, forecast = (f"{r:.1%}" for r in rates(duel, threshold, 10_000, 2000))
        design = map(str, (duel.lead, duel.pairs, duel.seeds))
        rows.append([*design, high, low, str(threshold), power, forecast])
    print(table(rows))
    for attempts in (1, 4, 30):
        supported, refuted = ever_decided(attempts, 20_000)
        print(f"A null, tried {attempts} times: {supported:.1%} supported, {refuted:.1%} refuted")


if __name__ == "__main__":
    main()
