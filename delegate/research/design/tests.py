"""A test: which figure is held against which threshold."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from delegate.runtime.settings import Settings

ONLY_ARM = "main"

Number = Annotated[float, Field(strict=True, ge=-1e100, le=1e100)]

_LARGEST_EXPONENT = 700


class Test(Settings):
    prediction: str
    """Its id in the theory. A prediction with several tests holds only if all do."""
    metric: str
    """`STEP.NAME`. Every step also has `seconds` and `cpu_seconds`."""
    arm: str = ONLY_ARM
    """The arm that is measured. For a trend, a part of a name, which keeps it to those arms."""
    against: str | None = None
    """The arm whose value is taken from it, seed by seed. Without one, the arm's own value."""
    trend: str | None = None
    """`STEP.KEY`. The value is then the metric's slope along that setting, over all the arms."""
    per: Literal["unit", "doubling"] = "unit"
    """The step in the setting for which a trend's slope is given."""
    log: StrictBool = False
    """Judge the metric's logarithm. A difference is then a ratio, and 1 means no change."""
    above: Number | None = None
    """The prediction is that the value lies above this."""
    below: Number | None = None
    """The prediction is that the value lies below this."""
    expect: Number | None = None
    """The value that you expect. `study check` says how likely the design is to detect it."""
    spread: Number | None = Field(None, gt=0)
    """The standard deviation that you expect of the value, or of its logarithm, between seeds."""
    exact: StrictBool = False
    """The measure has no noise, as a file's size has none, so seeds that all agree decide it."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give exactly one of `above` and `below`.")
        if self.trend is not None and self.against is not None:
            raise ValueError("a `trend` goes through many arms. Remove it, or `against`.")
        if self.trend is None and self.per != "unit":
            raise ValueError("`per` belongs to a `trend`. Add one, or remove `per`.")
        if self.log and (self.threshold <= 0 or (self.expect is not None and self.expect <= 0)):
            raise ValueError(
                "with `log`, the value is a ratio or a geometric mean, which is always above 0. "
                "For no change, use a threshold of 1."
            )
        return self

    @property
    def threshold(self) -> float:
        threshold = self.below if self.above is None else self.above
        assert threshold is not None
        return threshold

    @property
    def direction(self) -> int:
        return 1 if self.below is None else -1

    @property
    def step(self) -> str:
        return self.metric.partition(".")[0]

    @property
    def name(self) -> str:
        return self.metric.partition(".")[2]

    @property
    def contrast(self) -> list[tuple[str, float]]:
        """The tested value is the sum of these arms' figures, each times its weight."""
        return [(self.arm, 1)] if self.against is None else [(self.arm, 1), (self.against, -1)]

    @property
    def arms(self) -> list[str]:
        return [arm for arm, _ in self.contrast]

    @property
    def weights(self) -> list[float]:
        return [weight for _, weight in self.contrast]

    @property
    def subject(self) -> str:
        if self.against is not None:
            return f"{self.metric} of {self.arm} {'over' if self.log else 'minus'} {self.against}"
        own = self.metric if self.arm == ONLY_ARM else f"{self.metric} of {self.arm}"
        return f"the geometric mean of {own}" if self.log else own

    @property
    def claim(self) -> str:
        side = "above" if self.direction > 0 else "below"
        return f"{self.subject} is {side} {self.threshold:.12g}"

    def scaled(self, value: float) -> float:
        """On the scale on which seeds are averaged."""
        return math.log(value) if self.log else value

    def unscaled(self, value: float) -> float:
        if not self.log:
            return value
        if value == self.scaled(self.threshold):  # Rounding must not move it to either side.
            return self.threshold
        return math.exp(min(value, _LARGEST_EXPONENT))

    def combined(self, figures: Sequence[float]) -> float:
        """One seed's value, on the averaged scale, from the figure of each of its arms."""
        pairs = zip(self.weights, figures, strict=True)
        return math.fsum(weight * self.scaled(figure) for weight, figure in pairs)


class TrendTest(Test):
    """A test with a `trend`, as it is registered. Its `arm` is the first on the line."""

    among: str | None
    """The `arm` that was written."""
    slope_weights: dict[str, float]
    """What each arm's figure adds to the least-squares slope."""

    @property
    def contrast(self) -> list[tuple[str, float]]:
        return list(self.slope_weights.items())

    @property
    def subject(self) -> str:
        own = f"{self.metric} of {self.among}" if self.among else self.metric
        change = "the factor on" if self.log else "the change in"
        return f"{change} {own} per {self.per} of {self.trend}"


def probe(metric: str, arm: str) -> Test:
    """Asks for one arm's own value, where no registered test does."""
    return Test(prediction="", metric=metric, arm=arm, above=0)
