"""Intervals for matches. They are made from shares of the points, and only then put into Elo.

A match's Elo cannot be averaged: it is infinite after a sweep, and biased when games are few.
"""

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from delegate.research.evidence.records import StepRecord
from delegate.research.statistics.intervals import (
    Z95,
    Estimate,
    deviation,
    difference,
    mean,
    of_share,
)

MATCH = "match"
METRICS = ("elo", "score", "draw_share")
HORIZON = 2000.0
"""How a record, and JSON, write the open end of an interval."""
FEW = 5
"""With fewer trials than this won or lost, a match's own interval is too narrow on one side."""

_PLY_CAP = re.compile(r"(\d+) of \d+ games were drawn at the ply cap")


class MatchTally(NamedTuple):
    """One match, for one metric."""

    share: float
    trials: float
    """How many tosses of a coin would measure the share as closely."""
    games: float
    unfinished: float = 0
    """The share of games that the ply cap cut off, where that was enough for a warning."""

    @property
    def is_lopsided(self) -> bool:
        return min(self.share, 1 - self.share) * self.trials < FEW


def score_at(elo: float) -> float:
    return 1 / (1 + 10 ** (-elo / 400))


def elo_at(score: float) -> float:
    if not 0 < score < 1:
        return math.copysign(math.inf, score - 0.5)
    return 400 * math.log10(score / (1 - score))


def counted_score(done: StepRecord) -> float:
    """Without forfeits and repeated games, which `score` includes and `elo` does not."""
    metrics = done.metrics
    is_open = metrics["elo_high"] >= HORIZON or metrics["elo_low"] <= -HORIZON
    if is_open and not _cut_off(done):
        return float(metrics["elo_high"] >= HORIZON)
    return score_at(metrics["elo"])


def tally_of(done: StepRecord, metric: str) -> MatchTally:
    metrics, score, games = done.metrics, counted_score(done), done.metrics["games"]
    if metric == "draw_share":
        return MatchTally(metrics[metric], games, games)
    if cut_off := _cut_off(done):
        trials = games / 2
    else:
        # The match's own interval knows of draws, pairs and repeats. Take its less precise side.
        low, high = (_divergence(score, metrics[end]) for end in ("elo_low", "elo_high"))
        trials = Z95**2 / 2 / max(low, high, 1e-15)
    if metric == "score":
        return MatchTally(metrics[metric], trials, games)
    return MatchTally(score, trials, games, cut_off / games)


def value_of(tallies: Sequence[MatchTally], metric: str) -> float:
    """Winning every game would be infinite in Elo, so it counts as dropping a quarter point."""
    share = mean([each.share for each in tallies])
    if metric != "elo":
        return share
    least = 0.25 / sum(each.games for each in tallies)
    return elo_at(min(max(share, least), 1 - least))


def doubt_about_a_slope(tallies: Sequence[MatchTally]) -> str | None:
    """Why these matches' Elo is no point on a line."""
    if any(each.share in (0, 1) for each in tallies):
        return "one side won every game of a match, which has no Elo. Use a nearer opponent."
    if any(each.unfinished for each in tallies):
        return "the ply cap drew many games, which flattens a trend. Raise `max_plies`."
    return None


def over_matches(
    arms: Sequence[Sequence[MatchTally]], metric: str, student: float, normal: float
) -> Estimate:
    """For one arm's seeds, or the first arm's minus the second's.

    It covers how the seeds differ, and is never narrower than the number of games allows.
    """
    by_seeds = [_by_seeds(tallies, metric, student) for tallies in arms]
    by_games = [over_points(tallies, metric, normal) for tallies in arms]
    if len(arms) == 1:
        return by_seeds[0].covering(by_games[0])
    own, other = ([each.share for each in tallies] for tallies in arms)
    both_vary = min(own) < max(own) and min(other) < max(other)
    correlation = statistics.correlation(own, other) if both_vary else 0
    paired = difference(by_seeds[0], by_seeds[1], correlation)
    return paired.covering(difference(by_games[0], by_games[1]))


def over_points(tallies: Sequence[MatchTally], metric: str, critical: float) -> Estimate:
    """As if all the games were one match."""
    trials = len(tallies) ** 2 / math.fsum(1 / each.trials for each in tallies)
    pooled = of_share(mean([each.share for each in tallies]), trials, critical, slack=0.5)
    return _in_unit(pooled, tallies, metric)


def _by_seeds(tallies: Sequence[MatchTally], metric: str, critical: float) -> Estimate:
    """Student's interval in Wilson's form, which keeps a share between 0 and 1."""
    shares = [each.share for each in tallies]
    share = mean(shares)
    if min(shares) == max(shares):
        value = value_of(tallies, metric)
        return Estimate(value, value, value)
    trials = share * (1 - share) * len(shares) / deviation(shares) ** 2
    return _in_unit(of_share(share, trials, critical), tallies, metric)


def _in_unit(shares: Estimate, tallies: Sequence[MatchTally], metric: str) -> Estimate:
    if metric != "elo":
        return shares
    # Games drawn by the ply cap might all have been won, so they widen an interval that
    # includes equality. They cannot have created a lead, so an end that shows one stays.
    value, doubt = value_of(tallies, metric), mean([each.unfinished for each in tallies]) / 2
    low = shares.low if shares.low > 0.5 else shares.low - doubt
    high = shares.high if shares.high < 0.5 else shares.high + doubt
    return Estimate(value, min(elo_at(low), value), max(elo_at(high), value))


def _cut_off(done: StepRecord) -> float:
    """The games that the ply cap drew, if they were many. Format 1 has them in a warning alone."""
    if "cut_off" in done.metrics:
        return done.metrics["cut_off"]
    warned = done.warnings and _PLY_CAP.search("\n".join(done.warnings))
    return int(warned[1]) if warned else 0


def _divergence(seen: float, elo: float) -> float:
    """The log-likelihood that each trial loses, if `elo` is held against the share seen."""
    if abs(elo) >= HORIZON:
        return 0
    true = score_at(elo)
    won = seen * math.log(seen / true) if seen > 0 else 0
    return won + ((1 - seen) * math.log((1 - seen) / (1 - true)) if seen < 1 else 0)
