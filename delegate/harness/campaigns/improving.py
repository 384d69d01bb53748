"""A campaign that improves a metric: its calibration, its forecast and its last measurement."""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from delegate.harness.campaigns import credit
from delegate.harness.campaigns.aims import Commission, work_branch
from delegate.harness.gate import measure
from delegate.harness.gate.measure import Meter
from delegate.harness.gate.rejection import Rejection
from delegate.harness.runner import HeldRun
from delegate.harness.state.ledger import (
    Calibration,
    CampaignLedger,
    EndedBy,
    Figure,
    Idea,
    editing,
)
from delegate.harness.terms import tickets
from delegate.harness.terms.brief import Brief
from delegate.harness.terms.metric import Claim, gain_at
from delegate.runtime.errors import InputError
from delegate.runtime.output import duration
from delegate.runtime.templates import code

CALIBRATION_PAIRS = 5
AGENT_SECONDS = 600
"""A guess at an agent's time for one idea."""
IMPLAUSIBLE_PERCENT = 25
# A gain of this many standard errors is confirmed about four times in five.
_DETECTABLE = 4.1


class Outlook(NamedTuple):
    ideas: int
    smallest_gain: float
    largest_look: int


@dataclass(frozen=True)
class Improving:
    brief: Brief
    path: str
    claim: Claim

    def prepare(self, leader: HeldRun, ledger: CampaignLedger) -> None:
        known = ledger.current.calibration or calibrate(leader, self.claim, ledger.current.first)
        if not ledger.own_ideas:
            ahead = outlook(self.claim, known, ledger.current.hours, jobs=1)
            smallest = f"{ahead.smallest_gain:.2g}{self.claim.unit}"
            leader.log.say(f"It can confirm a gain in {code(self.claim.key)} of about {smallest}")
        if not known.changed_noise:
            leader.log.warn(
                f"{code(self.claim.key)} was the same on every seed. If the command draws random "
                "numbers, seed them from `DELEGATE_SEED`, or a lucky seed can pass for a gain."
            )
        with editing(leader.space.repository, ledger.name) as book:
            book.current.calibration = known

    def reserve(self, ledger: CampaignLedger) -> float:
        assert ledger.current.calibration
        return _last_measurement_seconds(self.claim, ledger.current.calibration)

    def next(
        self, leader: HeldRun, ledger: CampaignLedger, idea: Idea, seconds: float
    ) -> Commission | EndedBy:
        known = ledger.current.calibration
        assert known
        if ledger.tickets <= 0:
            return "confirmations"
        if seconds < _least_idea_seconds(self.claim, known):
            return "hours"
        return Commission(idea, replace(self.brief, name=idea.name), self.path, {})

    def conclude(self, leader: HeldRun, ledger: CampaignLedger) -> None:
        """The confirmed gains were chosen for being large, so their sum would be too high."""
        if ledger.current.total_gain:
            return
        git, first = leader.space.repository.git, ledger.current.first
        landed = [str(idea.commit) for idea in ledger.own_ideas if idea.outcome == "landed"]
        tip = leader.space.repository.tip(work_branch(leader.log.run))
        others = credit.other_commits(git, first, tip, landed)
        total = None if landed else Figure(estimate=0, interval=(0, 0))
        if landed and others and (alone := credit.replayed(leader.space, first, landed)):
            with suppress(Rejection):  # The ideas may need what the others brought.
                total = self._gain(leader, first, alone)
        includes_others = total is None and bool(others)
        with _as_error():
            total = total or self._gain(leader, first, git.tree_of(tip))
        with editing(leader.space.repository, ledger.name) as book:
            book.current.total_gain = total
            book.current.other_commits, book.current.includes_others = others, includes_others

    def _gain(self, leader: HeldRun, first: str, tree: str) -> Figure:
        size, meter = _last_size(self.claim), Meter(leader.checker, leader.terms, self.claim, first)
        leader.log.say(f"Measuring the total gain on {size} fresh pairs, against the first commit")
        with measure.turn_on_gpu(leader.log), meter.branch(tree) as branch:
            gain = gain_at(self.claim, list(meter.pairs(0, size, meter.base(), branch)), 0.05)
        return Figure(estimate=gain.estimate, interval=(gain.low, gain.high), pairs=size)


def calibrate(leader: HeldRun, claim: Claim, commit: str) -> Calibration:
    leader.log.say(f"Measuring the noise of {code(claim.key)}, with the same commit on both sides")
    meter, began = Meter(leader.checker, leader.terms, claim, commit), time.monotonic()
    with _as_error(), meter.branch(leader.space.repository.git.tree_of(commit)) as branch:
        base, ready = meter.base(), time.monotonic()
        pairs = list(meter.pairs(0, CALIBRATION_PAIRS, base, branch))
        pair_seconds = (time.monotonic() - ready) / len(pairs)
    value = statistics.fmean(first for first, _ in pairs)
    if claim.is_relative and not value:
        raise InputError(
            f"{code(claim.key)} is 0, of which no gain is a share. Give `by` as an amount."
        )
    scale = 100 / abs(value) if claim.is_relative else 1
    noise = scale * math.sqrt(statistics.fmean((second - first) ** 2 for first, second in pairs))
    spread = scale * math.sqrt(2) * statistics.stdev(first for first, _ in pairs)
    return Calibration(
        value=value,
        noise=noise,
        spread=spread,
        pair_seconds=pair_seconds,
        setup_seconds=ready - began,
    )


def outlook(claim: Claim, known: Calibration, hours: float, jobs: int) -> Outlook:
    """Raises if the campaign has no time for an idea, or could confirm no plausible gain."""
    seconds = 3600 * hours - _last_measurement_seconds(claim, known)
    if seconds < (least := _least_idea_seconds(claim, known)):
        needed = duration(3600 * hours - seconds + least)
        raise InputError(f"Measuring one idea and the total gain takes {needed}. Raise --hours.")
    sizes = tickets.look_sizes(claim)
    largest = max([sizes[0], *(size for size in sizes if size * known.pair_seconds < seconds / 2)])
    at_best = claim.margin + _DETECTABLE * known.noise / math.sqrt(largest)
    if claim.is_relative:
        is_hidden = at_best - claim.margin > IMPLAUSIBLE_PERCENT
    else:
        is_hidden = claim.margin > 0 and at_best > max(10 * claim.margin, abs(known.value))
    if is_hidden:
        raise InputError(
            f"{code(claim.key)} is too noisy: even {largest} pairs could confirm only a gain of "
            f"{at_best:.3g}{claim.unit}. Have each sample average more, use `DELEGATE_SEED` on "
            "both sides alike, or raise --hours."
        )
    smallest = claim.margin + _DETECTABLE * known.changed_noise / math.sqrt(largest)
    measuring = 2 * known.setup_seconds + known.pair_seconds * (
        tickets.screen_size(claim) + sizes[0]
    )
    each = max(measuring, (measuring + AGENT_SECONDS) / jobs)
    return Outlook(max(int(seconds / each), 1), smallest, largest)


def _last_size(claim: Claim) -> int:
    return tickets.look_sizes(claim)[1]


def _last_measurement_seconds(claim: Claim, known: Calibration) -> float:
    return 1.3 * (known.setup_seconds + _last_size(claim) * known.pair_seconds)


def _least_idea_seconds(claim: Claim, known: Calibration) -> float:
    pairs = tickets.screen_size(claim) + tickets.look_sizes(claim)[0]
    return known.setup_seconds + pairs * known.pair_seconds


@contextmanager
def _as_error() -> Iterator[None]:
    try:
        yield
    except Rejection as failure:
        raise failure.as_error("Fix that, and run the same command again.") from failure
