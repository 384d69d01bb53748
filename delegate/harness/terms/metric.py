"""A claimed gain, and the rule that decides whether measurements bear it out."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from delegate.harness.config import Command
from delegate.runtime.settings import Settings

# Stricter than 95%, because every resume gives a change that does nothing another try.
CONFIDENCE = 0.99


def _margin(text: str) -> str:
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+) ?%?", text.strip()):
        raise ValueError(f"write a share such as 5%, or an amount such as 0.2, not {text!r}.")
    return text.replace(" ", "")


class Metric(Settings):
    run: Command
    """A shell command that prints a JSON object last."""
    key: str
    """The number in that object. `a.b` reaches into an inner one."""
    better: Literal["higher", "lower"]
    by: Annotated[str, AfterValidator(_margin)] = "0%"
    """The least gain: a share of the base's value, or an amount in the metric's own unit."""
    repeats: int = Field(10, ge=3, le=1000)
    """How often each side is measured."""

    @property
    def is_relative(self) -> bool:
        return self.by.endswith("%")


@dataclass(frozen=True)
class Gain:
    """Positive is better. In percent, if the metric's margin is."""

    estimate: float
    low: float
    high: float
    clears: bool


def gain_of(metric: Metric, pairs: Sequence[Sequence[float]]) -> Gain:
    """Student's interval over (base, branch) pairs, so that drift in the machine cancels."""
    if not metric.is_relative:
        changes = _interval([branch - base for base, branch in pairs])
    elif min(map(min, pairs)) > 0:
        # The mean of plain ratios would find a gain in noise alone.
        ratios = _interval([math.log(branch / base) for base, branch in pairs])
        changes = [100 * math.expm1(min(each, 100)) for each in ratios]
    else:
        scale = abs(statistics.fmean(base for base, _ in pairs))
        if scale == 0:
            raise ValueError("The base measures 0, of which no gain is a share.")
        changes = _interval([100 * (branch - base) / scale for base, branch in pairs])
    low, estimate, high = sorted(c if metric.better == "higher" else 0 - c for c in changes)
    margin = float(metric.by.removesuffix("%"))
    return Gain(estimate, low, high, low > 0 and (low > margin or math.isclose(low, margin)))


def describe(metric: Metric, pairs: Sequence[Sequence[float]]) -> str:
    gain, unit = gain_of(metric, pairs), "%" if metric.is_relative else ""
    base, branch = (statistics.fmean(side) for side in zip(*pairs, strict=True))
    return (
        f"base {base:.6g}, branch {branch:.6g}, {metric.better} is better: a gain of "
        f"{gain.estimate:+.3g}{unit}, with a {CONFIDENCE:.0%} interval of {gain.low:+.3g}{unit} "
        f"to {gain.high:+.3g}{unit} over {len(pairs)} interleaved pairs. That "
        f"{'clears' if gain.clears else 'does not clear'} the {metric.by} asked for."
    )


def _interval(values: Sequence[float]) -> list[float]:
    from scipy.special import stdtrit

    critical = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2))
    mean, half = statistics.fmean(values), critical * statistics.stdev(values) / len(values) ** 0.5
    return [mean - half, mean, mean + half]
