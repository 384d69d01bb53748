"""A claimed gain, and the rule that decides whether measurements bear it out."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from delegate.harness.config import CommandLine
from delegate.harness.terms.figures import Figures, GainVerdict
from delegate.research.statistics.levels import student_critical
from delegate.runtime.settings import Settings

# Stricter than 95%, because every resume gives a change that does nothing another try.
CONFIDENCE = 0.99
# After each multiple of `repeats` the pairs are judged, and spend this share of the 1%. So the
# interval holds at 99% wherever the measuring stops.
LOOKS = {1: 0.5, 2: 0.2, 4: 0.15, 8: 0.15}


def _margin(text: str) -> str:
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+) ?%?", text.strip()):
        raise ValueError(f"write a share such as 5%, or an amount such as 0.2, not {text!r}.")
    return text.replace(" ", "")


class Claim(Settings):
    run: CommandLine
    """A shell command that prints a JSON object last."""
    key: str
    """The number in that object. `a.b` reaches into an inner one."""
    better: Literal["higher", "lower"]
    """Which way is a gain."""
    by: Annotated[str, AfterValidator(_margin)] = "0%"
    """The least gain: a share of the base's value, or an amount in the metric's own unit."""
    repeats: int = Field(10, ge=3, le=1000)
    """How often each side is measured at first. It doubles while the answer is open."""

    versus: bool = False
    """The command compares the two itself, as a match does. It runs in the branch's checkout,
    finds the base's in `DELEGATE_BASE_DIR`, and prints the branch's lead. `by` is an amount."""

    @model_validator(mode="after")
    def _lead_has_no_share(self) -> Self:
        if self.versus and self.by.endswith("%") and self.margin:
            raise ValueError("with `versus`, give `by` as an amount, without %.")
        return self

    @property
    def is_relative(self) -> bool:
        return self.by.endswith("%") and not self.versus

    @property
    def margin(self) -> float:
        return float(self.by.removesuffix("%"))

    @property
    def unit(self) -> str:
        return "%" if self.is_relative else ""


@dataclass(frozen=True)
class Gain:
    """Positive is better. In percent, if the metric's margin is."""

    estimate: float
    low: float
    high: float
    verdict: GainVerdict


def gain_of(claim: Claim, pairs: Sequence[Sequence[float]]) -> Gain:
    look = max((each for each in LOOKS if each * claim.repeats <= len(pairs)), default=1)
    return gain_at(claim, pairs, (1 - CONFIDENCE) * LOOKS[look])


def gain_at(claim: Claim, pairs: Sequence[Sequence[float]], error_rate: float) -> Gain:
    """Student's interval over (base, branch) pairs, so that drift in the machine cancels."""
    interval = partial(_student, error_rate=error_rate)
    if not claim.is_relative:
        changes = interval([branch - base for base, branch in pairs])
    elif min(map(min, pairs)) > 0:
        # The mean of plain ratios would find a gain in noise alone.
        ratios = interval([math.log(branch / base) for base, branch in pairs])
        changes = [100 * math.expm1(min(each, 100)) for each in ratios]
    else:
        scale = abs(statistics.fmean(base for base, _ in pairs))
        if scale == 0:
            raise ValueError("The base measures 0, of which no gain is a share.")
        changes = interval([100 * (branch - base) / scale for base, branch in pairs])
    low, estimate, high = sorted(c if claim.better == "higher" else 0 - c for c in changes)
    margin = claim.margin
    if low > 0 and (low > margin or math.isclose(low, margin)):
        return Gain(estimate, low, high, "clears")
    is_short = high < margin or high <= 0
    return Gain(estimate, low, high, "falls short" if is_short else "too noisy to tell")


def figures(claim: Claim, pairs: Sequence[Sequence[float]]) -> Figures:
    gain = gain_of(claim, pairs)
    base, branch = (statistics.fmean(side) for side in zip(*pairs, strict=True))
    return Figures(
        key=claim.key,
        better=claim.better,
        base=base,
        branch=branch,
        gain=gain.estimate,
        low=gain.low,
        high=gain.high,
        by=claim.margin,
        unit=claim.unit,
        confidence=CONFIDENCE,
        pairs=len(pairs),
        verdict=gain.verdict,
    )


def describe(claim: Claim, pairs: Sequence[Sequence[float]]) -> str:
    gain, unit = gain_of(claim, pairs), claim.unit
    base, branch = (statistics.fmean(side) for side in zip(*pairs, strict=True))
    conclusion = {
        "clears": f"That clears the {claim.by} asked for.",
        "falls short": f"That does not clear the {claim.by} asked for.",
        "too noisy to tell": f"That is too noisy to tell from the {claim.by} asked for.",
    }
    return (
        f"base {base:.6g}, branch {branch:.6g}, {claim.better} is better: a gain of "
        f"{gain.estimate:+.3g}{unit}, with a {CONFIDENCE:.0%} interval of {gain.low:+.3g}{unit} "
        f"to {gain.high:+.3g}{unit} over {len(pairs)} interleaved pairs. "
        f"{conclusion[gain.verdict]}"
    )


def _student(values: Sequence[float], error_rate: float) -> list[float]:
    critical = student_critical(error_rate / 2, len(values) - 1)
    mean, half = statistics.fmean(values), critical * _deviation(values) / len(values) ** 0.5
    return [mean - half, mean, mean + half]


def _deviation(values: Sequence[float]) -> float:
    """In floats, as `statistics.stdev` takes a hundred times as long over exact fractions."""
    mean = statistics.fmean(values)
    return math.hypot(*(each - mean for each in values)) / math.sqrt(len(values) - 1)
