"""The registered rule: from a test's interval to its verdict, and to what that counts as."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from delegate.research.design.registration import Design, Registration
from delegate.research.design.tests import Test
from delegate.research.evidence.estimators import Cells, Critical, Sample, read
from delegate.research.evidence.matches import HORIZON
from delegate.research.evidence.recipes import claim_of
from delegate.research.evidence.stated import StatedFinding, Verdict
from delegate.research.statistics.intervals import Estimate
from delegate.research.statistics.levels import level_of, normal_critical, student_critical
from delegate.research.wording import percent
from delegate.runtime import hashing


@dataclass(frozen=True)
class Finding:
    """What one run says of one test."""

    test: Test
    scale: str
    claim: str
    """The test's, with what was compared with what."""
    verdict: Verdict | None = None
    """Of this run on its own. None while the run is unfinished."""
    estimate: Estimate | None = None
    values: Sequence[float] = ()
    """One for each seed."""
    withheld: str | None = None
    """Why there is no interval, and so no decision."""
    attempt: int = 1
    """The run's place among all attempts at the prediction."""
    level: float | None = None
    """The error rate that this attempt may spend on the test, each way."""
    at_level: Estimate | None = None
    """The estimate with its interval at that level, where that could change the verdict."""
    hindsight: bool = False
    """Whether the test was chosen when results on these seeds were known."""

    @property
    def counts_as(self) -> Verdict | None:
        """The verdict that the prediction's status goes by."""
        verdict = verdict_of(self.test, self.at_level) if self.at_level else self.verdict
        return "inconclusive" if self.hindsight and verdict == "supported" else verdict

    @property
    def ruling(self) -> str:
        """`supported`, or `inconclusive (supported on its own)`."""
        if self.counts_as == self.verdict:
            return self.verdict or "no verdict"
        return f"{self.counts_as} ({self.verdict} on its own)"

    @property
    def outcome(self) -> str:
        return f"{self.ruling}, {self.estimate}" if self.estimate else self.ruling

    @property
    def reason(self) -> str | None:
        """Why it decides nothing, where its interval does not show that."""
        if self.withheld:
            return f"Withheld: {self.withheld}"
        if self.counts_as == self.verdict:
            return None
        if self.hindsight and self.verdict == "supported":
            return (
                f"Counts as inconclusive: how {self.test.prediction} is judged was chosen after "
                "results on these seeds were recorded, so this run cannot support it. "
                "--replicate draws new seeds."
            )
        return (
            f"Counts as inconclusive: it is attempt {self.attempt} at {self.test.prediction}, "
            f"which faces a level of {percent(self.level or 0)}. There it is {self.at_level}."
        )

    def voided(self) -> "Finding":
        return Finding(self.test, self.scale, self.claim, "invalid")

    def in_hindsight(self) -> "Finding":
        """The remark goes into the scale, since that stands beside every verdict."""
        return replace(self, hindsight=True, scale=f"{self.scale}; chosen with hindsight")

    def stated(self) -> StatedFinding:
        return StatedFinding(
            prediction=self.test.prediction,
            verdict=self.verdict,
            estimate=self.estimate and self.estimate.value,
            interval=_written_interval(self.estimate),
            claim=self.claim,
            scale=self.scale,
            hindsight=self.hindsight,
            attempt=self.attempt,
            level=self.level,
            counts_as=self.counts_as,
            outcome=self.outcome,
            reason=self.reason,
        )

    def to_json(self) -> dict[str, object]:
        return asdict(self.stated())


def seeds_of(study: str, seeds: Sequence[int], run: int) -> list[int]:
    """The first run has the registered seeds. A pilot, as run 0, and a replication have others."""
    return [seed if run == 1 else hashing.seed_from(study, run, seed) for seed in seeds]


def verdict_of(test: Test, estimate: Estimate) -> Verdict:
    margins = [test.direction * (end - test.threshold) for end in (estimate.low, estimate.high)]
    if min(margins) > 0:
        return "supported"
    return "refuted" if max(margins) < 0 else "inconclusive"


def needed_metrics(design: Design, test: Test) -> list[str]:
    ends = ["", "_low", "_high"] if design.unit == "games" else [""]
    return [test.name + end for end in ends]


def values_of(test: Test, cells: Cells, seeds: Sequence[int]) -> list[float]:
    """What the test is about, as it was recorded, for each seed that has such a value."""
    values = []
    for seed in seeds:
        figures = [read(cells[arm, seed].steps[test.step], test.name) for arm in test.arms]
        if not test.log or min(figures) > 0:
            values.append(test.unscaled(test.combined(figures)))
    return values


def critical_at(level: float, seeds: int) -> Critical:
    normal = normal_critical(level)
    return Critical(student_critical(level, seeds - 1) if seeds > 1 else normal, normal)


def findings_of(
    registration: Registration, cells: Cells, seeds: Sequence[int], attempts: Mapping[str, int]
) -> list[Finding]:
    """`attempts` gives the run's place among the attempts at each prediction."""
    design, findings = registration.design, []
    is_finished = all((arm, seed) in cells for arm in design.arms for seed in seeds)
    for test, scale in zip(design.tests, registration.scales, strict=True):
        attempt = attempts[test.prediction]
        level = level_of(attempt, len(design.tests))
        finding = Finding(test, scale, claim_of(design, test), attempt=attempt, level=level)
        if is_finished:
            finding = _decided(finding, Sample(design, test, cells, seeds))
        findings.append(finding)
    return findings


def _decided(finding: Finding, whole: Sample) -> Finding:
    sample, scale = whole.without_repeats(), finding.scale
    seeds, tests = len(sample.seeds), len(sample.design.tests)
    if seeds < len(whole.seeds):
        scale += f"; counted as {seeds}, since the other seeds only repeat their figures"
    estimate, withheld = sample.measured(critical_at(level_of(1, tests), seeds))
    verdict = verdict_of(finding.test, estimate) if estimate else "inconclusive"
    at_level = None
    if finding.attempt > 1 and verdict != "inconclusive":
        at_level = sample.measured(critical_at(level_of(finding.attempt, tests), seeds)).estimate
    return replace(
        finding,
        scale=scale,
        verdict=verdict,
        estimate=estimate,
        values=[*map(finding.test.unscaled, sample.values)] if estimate else (),
        withheld=withheld,
        at_level=at_level,
    )


def _written_interval(estimate: Estimate | None) -> list[float] | None:
    """JSON has no infinity. Only an interval in Elo can be open at one end."""
    if estimate is None or not estimate.has_interval:
        return None
    value, low, high = estimate
    if low == -math.inf:
        low = min(-HORIZON, value)
    if high == math.inf:
        high = max(HORIZON, value)
    return [low, high]
