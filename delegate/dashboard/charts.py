"""Line charts in Braille characters, each of which is two dots wide and four high."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from delegate.dashboard.lines import Line, Span, fitted, line

HEIGHT = 5
LEAST_WIDTH = 38

_COLOURS = ("cyan", "magenta", "yellow", "green", "blue", "red")
_AXIS = 10
_BLANK = 0x2800
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))

ChartValues = Sequence[float | None]
"""With None where a value is yet to come, or is no number."""


class TextChart(NamedTuple):
    title: str
    series: Mapping[str, ChartValues]


def side_by_side(charts: Sequence[TextChart], width: int) -> list[Line]:
    """The charts that have values, as many to a row as fit."""
    charts = [chart for chart in charts if _values(chart)]
    across = max(min(width // LEAST_WIDTH, len(charts)), 1)
    lines: list[Line] = []
    for first in range(0, len(charts), across):
        drawn = [draw(chart, width // across - 1) for chart in charts[first : first + across]]
        for y in range(max(map(len, drawn))):
            parts = (
                rows[y] if y < len(rows) else line(" " * (width // across - 1)) for rows in drawn
            )
            lines.append(tuple(span for part in parts for span in (*part, Span(" "))))
        lines.append(line())
    return lines


def draw(chart: TextChart, width: int) -> list[Line]:
    """A title, the plot, and each series' last value. Every line is `width` wide."""
    values, columns = _values(chart), max(width - _AXIS, 2)
    low, high, longest = min(values), max(values), max(map(len, chart.series.values()))
    dots = [[0] * columns for _ in range(HEIGHT)]
    colours = [[""] * columns for _ in range(HEIGHT)]
    legend: list[Line] = []
    for number, (name, series) in enumerate(chart.series.items()):
        colour = _COLOURS[number % len(_COLOURS)]
        known = [(index, value) for index, value in enumerate(series) if value is not None]
        points = [
            (
                round(index / max(longest - 1, 1) * (2 * columns - 1)),
                round(_share(value, low, high) * (4 * HEIGHT - 1)),
            )
            for index, value in known
        ]
        for x, y in _joined(points):
            dots[y // 4][x // 2] |= _DOTS[y % 4][x % 2]
            colours[y // 4][x // 2] = colour
        last = f"{name} {known[-1][1]:.4g}" if known else name
        legend.append((Span(" " * _AXIS), fitted(Span(f"━ {last}", colour), columns)))
    labels = {0: f"{high:.4g}", HEIGHT - 1: f"{low:.4g}"}
    plot = [
        (
            Span(f"{labels.get(y, ''):>{_AXIS - 1}.{_AXIS - 1}}│", "dim"),
            *_spans(dots[y], colours[y]),
        )
        for y in range(HEIGHT)
    ]
    return [(fitted(Span(chart.title, "bold"), _AXIS + columns),), *plot, *legend]


def _values(chart: TextChart) -> list[float]:
    return [value for series in chart.series.values() for value in series if value is not None]


def _share(value: float, low: float, high: float) -> float:
    """How far below the top. A level line runs through the middle."""
    return (high - value) / (high - low) if 0 < high - low < math.inf else 0.5


def _joined(points: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    yield from points[:1]
    for (x0, y0), (x1, y1) in pairwise(points):
        steps = max(abs(x1 - x0), abs(y1 - y0))
        for step in range(1, steps + 1):
            yield round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps)


def _spans(dots: Sequence[int], colours: Sequence[str]) -> Iterator[Span]:
    for colour, cells in groupby(zip(dots, colours, strict=True), key=lambda cell: cell[1]):
        yield Span("".join(chr(_BLANK + bits) if bits else " " for bits, _ in cells), colour)
