"""Line charts side by side in one SVG, under one legend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from delegate.research.pages.axes import Axis
from delegate.runtime.output import plain
from delegate.runtime.templates import render

WIDTH, HEIGHT, COLUMNS = 400, 270, 2
LEFT, RIGHT, TOP, BOTTOM = 76, 384, 34, 220
"""The edges of one chart's plot, in pixels."""
LETTER_WIDTH = 7
LONGEST_LABEL = 40
WIDE_RANGE = 100
"""Values that differ by more than this factor get a log axis."""

Point = tuple[float, float]


class Trace(NamedTuple):
    means: list[Point]
    seeds: Sequence[Point] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    traces: Mapping[str, Trace]
    """By the name that the legend gives each."""
    is_log: bool = False


@dataclass(frozen=True)
class Along:
    """The horizontal axis that all the charts share."""

    title: str
    labels: Mapping[float, str]
    """The places that are labelled, in order. Round ones are chosen if there are none."""
    is_log: bool = False
    is_numeric: bool = True
    """Whether a line between two places means anything."""


def draw_charts(charts: Sequence[Chart], along: Along) -> bytes:
    places = [x for chart in charts for trace in chart.traces.values() for x, _ in trace.means]
    places += along.labels
    if not along.is_numeric:
        places += [min(places) - 0.3, max(places) + 0.3]
    x = Axis.around(places, LEFT, RIGHT, along.is_log)
    labels = along.labels or {tick: f"{tick:,g}" for tick in x.ticks() if tick.is_integer()}
    texts = {x.pixel(place): _short(text) for place, text in labels.items()}
    longest = LETTER_WIDTH * max(map(len, texts.values()), default=0)
    is_slanted = longest * len(texts) > RIGHT - LEFT - 20
    width = WIDTH * min(len(charts), COLUMNS)
    names = list(dict.fromkeys(name for chart in charts for name in chart.traces))
    legend = _legend(names, width) if names != [""] else {}
    return render(
        "charts.svg",
        charts=[(chart, _vertical_axis(chart)) for chart in charts],
        along=along,
        x=x,
        labels=_spaced(texts, 14 if is_slanted else longest),
        is_slanted=is_slanted,
        names=names,
        legend=legend,
        legend_height=max((row + 14 for _, row in legend.values()), default=0),
        width=width,
        columns=COLUMNS,
        rows=math.ceil(len(charts) / COLUMNS),
        chart_width=WIDTH,
        chart_height=HEIGHT + (round(longest * 0.7) if is_slanted else 0),
        short=_short,
    ).encode()


def _vertical_axis(chart: Chart) -> Axis:
    values = [y for trace in chart.traces.values() for _, y in [*trace.means, *trace.seeds]]
    is_log = min(values) > 0 and (chart.is_log or max(values) > WIDE_RANGE * min(values))
    return Axis.around(values, BOTTOM, TOP, is_log)


def _legend(names: Sequence[str], width: int) -> dict[str, tuple[int, int]]:
    """Where each entry starts."""
    entry = 48 + LETTER_WIDTH * max(len(_short(name)) for name in names)
    in_a_row = max((width - 16) // entry, 1)
    return {
        name: (16 + entry * (index % in_a_row), 16 + 18 * (index // in_a_row))
        for index, name in enumerate(names)
    }


def _spaced(labels: Mapping[float, str], room: float) -> dict[float, str]:
    """Without those that would run into the one before."""
    kept: dict[float, str] = {}
    for pixel, text in labels.items():
        if not kept or pixel - max(kept) >= room:
            kept[pixel] = text
    return kept


def _short(text: str) -> str:
    line = "".join(filter(str.isprintable, plain(text)))
    return line if len(line) <= LONGEST_LABEL else f"{line[: LONGEST_LABEL - 1]}…"
