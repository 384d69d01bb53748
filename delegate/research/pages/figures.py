"""A test as a picture: each seed, the interval and the threshold."""

import math

from delegate.research.evidence.verdicts import Finding
from delegate.research.pages.axes import Axis
from delegate.runtime.templates import render

LEFT, RIGHT = 120, 630
"""Where the axis begins and ends, in pixels."""


# A plotting library would more than treble the size of the light install.
def draw(runs: dict[str, Finding]) -> bytes:
    """An SVG with a row for each run of one test."""
    test = next(iter(runs.values())).test
    shown = [test.threshold]
    for finding in runs.values():
        assert finding.estimate
        shown += [*finding.values, *finding.estimate]
    axis = Axis.around([value for value in shown if math.isfinite(value)], LEFT, RIGHT)
    return render(
        "figure.svg", test=test, runs=runs, axis=axis, left=LEFT, right=RIGHT, inf=math.inf
    ).encode()
