"""Text on its way to the screen. Styles travel beside it, so none of it is ever parsed."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from delegate.runtime.output import plain

_WORD = re.compile(r" *[^ ]+")


class Span(NamedTuple):
    text: str
    style: str = ""


Line = tuple[Span, ...]
"""Its last span may be long or have line breaks, and then hangs beside the spans before it."""


def line(text: str = "", style: str = "") -> Line:
    return (Span(text, style),)


def fitted(span: Span, width: int) -> Span:
    """On one line, and exactly so wide."""
    text = " ".join(plain(span.text).split())
    if cell_len(text) > width > 0:
        text = set_cell_size(text, width - 1) + "…"
    return Span(set_cell_size(text, max(width, 0)), span.style)


def strip_of(spans: Line) -> Strip:
    return Strip(_segment(plain(text).replace("\n", " "), style) for text, style in spans)


@functools.lru_cache(maxsize=20_000)
def wrapped(spans: Line, width: int) -> list[Strip]:
    head, (text, style) = strip_of(spans[:-1]), spans[-1]
    room, indent = max(width - head.cell_length, 8), [_segment(" " * head.cell_length, "")]
    paragraphs = plain(text).expandtabs(4).split("\n")
    rows = (row for paragraph in paragraphs for row in _folded(paragraph, room))
    return [Strip([*(indent if n else head), _segment(row, style)]) for n, row in enumerate(rows)]


def _segment(text: str, style: str) -> Segment:
    return Segment(text, Style.parse(style))


def _folded(text: str, room: int) -> Iterator[str]:
    """As `textwrap` does, but by the cells that characters take."""
    if cell_len(text) <= room:
        yield text
        return
    row, used = "", 0
    for word in _WORD.findall(text):
        used += cell_len(word)
        if used <= room:
            row += word
            continue
        if row:
            yield row
            word = word.lstrip(" ")
        *whole, row = chop_cells(word, room) or [""]
        yield from whole
        used = cell_len(row)
    yield row
