"""A screen that keeps a source's table, and a page about the selected row, up to date."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.strip import Strip
from textual.widgets import Footer, Static, Tab, Tabs

from delegate.dashboard.lines import line, wrapped
from delegate.dashboard.source import Page, Source
from delegate.dashboard.widgets import Pager, Table
from delegate.runtime.errors import DelegateError
from delegate.runtime.output import plain

REST_SECONDS = (0.5, 5.0)
"""The least and the most between two readings."""
REST_FACTOR = 10
"""Between those bounds, a reading is followed by a rest this many times as long."""


class Board(Screen[None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    Board #headline { height: 1; padding: 0 1; background: $panel; text-style: bold; }
    Board.zoomed Table { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("g", "move(-1000000)", show=False),
        Binding("G", "move(1000000)", show=False),
        Binding("left,shift+tab", "turn(-1)", show=False),
        Binding("tab", "turn(1)", show=False),
        Binding("right", "turn(1)", "Tab", key_display="←→"),
        Binding("pageup,b", "leaf(-1)", show=False),
        Binding("pagedown,space", "leaf(1)", show=False),
        Binding("home", "leaf(-1000000)", show=False),
        Binding("end", "leaf(1000000)", show=False),
        Binding("z", "zoom", "Zoom"),
    ]

    def __init__(self, title: str, source: Source) -> None:
        super().__init__()
        self._title, self._source, self._page = title, source, source.pages[0]
        self.table, self.pager = Table(source.columns), Pager()
        self._headline = Static(plain(title), id="headline", markup=False)
        self._tabs = Tabs(*(Tab(page.title, id=page.title) for page in source.pages))
        self._tabs.can_focus = False
        self._rows_due, self._page_due = asyncio.Event(), asyncio.Event()
        self._openings = 0

    def compose(self) -> ComposeResult:
        yield from (self._headline, self.table, self._tabs, self.pager, Footer())

    def on_mount(self) -> None:
        self.run_worker(self._repeat(self._update_rows, self._rows_due))
        self.run_worker(self._repeat(self._update_page, self._page_due))

    def on_screen_resume(self) -> None:
        self.read_again()

    def on_resize(self) -> None:
        self._page_due.set()

    def on_table_moved(self) -> None:
        self._open(self._page)

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        self._open(next(page for page in self._source.pages if page.title == event.tab.id))

    def read_again(self) -> None:
        self._rows_due.set()
        self._page_due.set()

    def action_move(self, by: int) -> None:
        self.table.move(by)

    def action_turn(self, by: int) -> None:
        (self._tabs.action_next_tab if by > 0 else self._tabs.action_previous_tab)()

    def action_leaf(self, pages: int) -> None:
        rows = pages * max(self.pager.size.height - 1, 1)
        self.pager.scroll_relative(y=rows, animate=False, immediate=True)
        self.read_again()

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        self.read_again()

    def _open(self, page: Page) -> None:
        self._page, self._openings = page, self._openings + 1
        self.pager.open(page.grows)
        self._page_due.set()

    async def _repeat(self, update: Callable[[], Awaitable[None]], due: asyncio.Event) -> None:
        """One reading at a time, however fast the keys come."""
        least, most = REST_SECONDS
        while True:
            due.clear()
            began = time.monotonic()
            if self.is_current:
                await update()
            rest = min(max(least, REST_FACTOR * (time.monotonic() - began)), most)
            with suppress(TimeoutError):
                async with asyncio.timeout(rest):
                    await due.wait()

    async def _update_rows(self) -> None:
        try:
            headline, rows = await asyncio.to_thread(self._source.listing)
            self.table.show(rows)
            if not rows:
                self.pager.show(wrapped(line(self._source.when_empty), self.pager.size.width - 1))
        except (DelegateError, OSError) as error:
            headline = str(error)
        if self.has_class("zoomed") and self.table.current:
            headline = " · ".join(cell.text for cell in self.table.current.cells[:-1])
        if self.pager.is_paused:
            headline = f"paused, End follows · {headline}"
        if (text := plain(f"{self._title} · {headline}")) != self._headline.content:
            self._headline.update(text, layout=False)

    async def _update_page(self) -> None:
        key, opening, width = self.table.selected, self._openings, self.pager.size.width - 1
        if key is not None and not self.pager.is_paused:
            strips = await asyncio.to_thread(self._read_page, key, self._page, max(width, 20))
            if opening == self._openings:
                self.pager.show(strips)

    def _read_page(self, key: str, page: Page, width: int) -> list[Strip]:
        try:
            lines = self._source.page(key, page, width)
        except (DelegateError, OSError, UnicodeError) as error:
            lines = [line(str(error), "red")]
        return [strip for each in lines for strip in wrapped(each, width)]
