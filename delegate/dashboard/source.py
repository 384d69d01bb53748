"""What a board shows: a table, and pages about the row that is selected."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from delegate.dashboard.lines import Line, Span


class Row(NamedTuple):
    key: str
    """Stays the same while the row changes and moves."""
    cells: tuple[Span, ...]


class Listing(NamedTuple):
    headline: str
    rows: Sequence[Row]


class Page(NamedTuple):
    title: str
    grows: bool = False
    """Whether the news is at its end."""


class Source(Protocol):
    """Its methods are called in worker threads, and may be slow."""

    columns: Sequence[str]
    pages: Sequence[Page]
    when_empty: str

    def listing(self) -> Listing: ...

    def page(self, key: str, page: Page, width: int) -> list[Line]: ...
