"""The generalized sequential probability ratio test, as fishtest runs it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, cast

from training.arena.statistics.elo import (
    NORMALIZED_ELO_PER_SIGNAL,
    expected_score,
    games_per_result,
)
from training.arena.statistics.likelihood import Counts, at_score, at_signal

EloModel = Literal["normalized", "logistic", "bayesian"]
Hypothesis = Literal["H0", "H1"]

NO_TEST = "none"

_NEVER_SEEN = 1e-3
"""fishtest's count for a result that has not come up."""


@dataclass(frozen=True)
class Sprt:
    """H0 says that the difference is `elo0`, and H1 that it is `elo1`."""

    elo0: float
    elo1: float
    alpha: float = 0.05
    beta: float = 0.05
    model: EloModel = "normalized"

    def to_tag(self) -> str:
        return f"{self.model} elo0={self.elo0} elo1={self.elo1} alpha={self.alpha} beta={self.beta}"

    @classmethod
    def from_tag(cls, text: str) -> Self | None:
        if text == NO_TEST:
            return None
        model, *assignments = text.split()
        elo0, elo1, alpha, beta = (float(each.partition("=")[2]) for each in assignments)
        return cls(elo0, elo1, alpha, beta, cast(EloModel, model))

    @property
    def limits(self) -> tuple[float, float]:
        """The ratios at which H0 and H1 are accepted."""
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def llr(self, counts: Counts) -> float:
        """The log-likelihood ratio of H1 to H0."""
        if not any(counts):
            return 0.0
        counts = [count or _NEVER_SEEN for count in counts]
        return self._likelihood(counts, self.elo1) - self._likelihood(counts, self.elo0)

    def accepted(self, counts: Counts) -> Hypothesis | None:
        llr, (lower, upper) = self.llr(counts), self.limits
        return "H0" if llr <= lower else "H1" if llr >= upper else None

    def _likelihood(self, counts: Counts, elo: float) -> float:
        if self.model == "normalized":
            signal = elo / NORMALIZED_ELO_PER_SIGNAL * math.sqrt(games_per_result(counts))
            return at_signal(counts, signal)
        if self.model == "logistic":
            return at_score(counts, expected_score(elo))
        return at_score(counts, _bayeselo_score(counts, elo))


def _bayeselo_score(counts: Iterable[float], elo: float) -> float:
    """BayesElo takes its draw parameter from single games, so `counts` cannot be of pairs."""
    losses, draws, wins = counts
    draw_elo = 200 * math.log10((draws + wins) / losses * (draws + losses) / wins)
    return (1 + expected_score(elo - draw_elo) - expected_score(-elo - draw_elo)) / 2
