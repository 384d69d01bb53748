"""A test as a picture: each seed, the interval and the threshold."""

import io
import math
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from delegate.research.evidence.verdicts import Finding

COLOURS = {"supported": "#1a7f37", "refuted": "#cf222e"}
GREY = "#57606a"

# The same findings give the same bytes, and a `$` in a name is no formula.
_STYLE: Any = {"svg.hashsalt": "delegate", "svg.fonttype": "none", "text.parse_math": False}


def draw(runs: dict[str, Finding]) -> bytes:
    """An SVG with a row for each run of one test."""
    test = next(iter(runs.values())).test
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7, 1.3 + 0.6 * len(runs)), layout="constrained")
        axes = figure.add_subplot(xlabel=test.subject)
        axes.axvline(test.threshold, color=GREY, linestyle="--", label="threshold")
        for row, finding in enumerate(runs.values()):
            assert finding.estimate and finding.verdict
            value, low, high = finding.estimate
            colour = COLOURS.get(str(finding.counts_as), GREY)
            seeds = [row + 0.25] * len(finding.values)
            axes.plot(finding.values, seeds, "|", color=GREY, label=None if row else "seeds")
            ends = [end if math.isfinite(end) else value for end in (low, high)]
            axes.plot(ends, [row, row], color=colour, linewidth=3)
            if finding.estimate.has_interval and math.isinf(high - low):
                axes.plot([value], [row], ">" if math.isinf(high) else "<", color=colour, ms=14)
            axes.plot([value], [row], "o", color=colour, label=None if row else "estimate")
        names = [f"{name}\n{finding.counts_as}" for name, finding in runs.items()]
        axes.set_yticks(range(len(runs)), names)
        axes.set_ylim(len(runs) - 0.4, -0.5)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper right", ncols=3, frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()
