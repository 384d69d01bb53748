"""The registered rule: from records to intervals, and from intervals to verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from delegate.research import hashing
from delegate.research.definition import Test
from delegate.research.records import Record
from delegate.research.registration import Design, Registration
from delegate.research.wording import with_interval

Verdict = Literal["supported", "refuted", "inconclusive", "invalid"]
Cells = Mapping[tuple[str, int], Record]

Z95 = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return with_interval(*self)


@dataclass(frozen=True)
class Finding:
    """What one run says of one test."""

    test: Test
    scale: str
    verdict: Verdict | None = None
    """None while the run is unfinished."""
    estimate: Estimate | None = None
    values: Sequence[float] = ()
    """One for each seed."""
    hindsight: bool = False
    """Whether the test was chosen when results on these seeds were known."""

    def voided(self) -> "Finding":
        return replace(self, verdict="invalid", estimate=None, values=())

    def in_hindsight(self) -> "Finding":
        """The remark goes into the scale, since that stands beside every verdict."""
        return replace(self, hindsight=True, scale=f"{self.scale}; chosen with hindsight")

    def to_json(self) -> dict[str, object]:
        return {
            "prediction": self.test.prediction,
            "verdict": self.verdict,
            "estimate": self.estimate and self.estimate.value,
            "interval": self.estimate and [self.estimate.low, self.estimate.high],
            "claim": self.test.claim,
            "scale": self.scale,
            "hindsight": self.hindsight,
        }


def seeds_of(study: str, seeds: Sequence[int], run: int) -> list[int]:
    """The first run has the registered seeds. A pilot, as run 0, and a replication have others."""
    return [seed if run == 1 else hashing.seed_from(study, run, seed) for seed in seeds]


def deviation(values: Sequence[float]) -> float:
    mean = math.fsum(values) / len(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def over_seeds(values: Sequence[float], critical: float) -> Estimate:
    """Student's interval."""
    mean = math.fsum(values) / len(values)
    reach = critical * deviation(values) / math.sqrt(len(values))
    return Estimate(mean, mean - reach, mean + reach)


def over_games(arm: Estimate, against: Estimate, critical: float) -> Estimate:
    """The difference of two independent 95% intervals, widened to `critical`. Sides may differ."""
    value, widening = arm.value - against.value, critical / Z95
    below = math.hypot(arm.value - arm.low, against.high - against.value)
    above = math.hypot(arm.high - arm.value, against.value - against.low)
    return Estimate(value, value - widening * below, value + widening * above)


def verdict_of(test: Test, estimate: Estimate) -> Verdict:
    margins = [test.direction * (end - test.threshold) for end in (estimate.low, estimate.high)]
    if min(margins) > 0:
        return "supported"
    return "refuted" if max(margins) < 0 else "inconclusive"


def needed_metrics(design: Design, test: Test) -> list[str]:
    ends = ["", "_low", "_high"] if design.unit == "games" else [""]
    return [test.name + end for end in ends]


def values_of(test: Test, cells: Cells, seeds: Sequence[int]) -> list[float]:
    """What the test is about, seed by seed."""
    own = [_read(cells[test.arm, seed], test.step, test.name) for seed in seeds]
    if test.against is None:
        return own
    others = (_read(cells[test.against, seed], test.step, test.name) for seed in seeds)
    return [value - other for value, other in zip(own, others, strict=True)]


def findings_of(registration: Registration, cells: Cells, seeds: Sequence[int]) -> list[Finding]:
    design, critical = registration.design, registration.rule.critical
    tests = list(zip(design.tests, registration.scales, strict=True))
    if any((arm, seed) not in cells for arm in design.arms for seed in seeds):
        return [Finding(test, scale) for test, scale in tests]
    findings = []
    for test, scale in tests:
        values = values_of(test, cells, seeds)
        if design.unit == "seeds":
            estimate = over_seeds(values, critical)
        else:
            names = needed_metrics(design, test)
            sides = [
                Estimate(*(_read(cells[arm, seeds[0]], test.step, name) for name in names))
                for arm in test.arms
            ]
            estimate = over_games(sides[0], sides[1] if sides[1:] else Estimate(0, 0, 0), critical)
        findings.append(Finding(test, scale, verdict_of(test, estimate), estimate, values))
    return findings


def _read(record: Record, step: str, metric: str) -> float:
    value = record.steps[step].value(metric)
    if value is None:
        raise KeyError(metric)
    return value
