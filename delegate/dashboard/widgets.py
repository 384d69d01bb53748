"""A table and a pager. Unlike Textual's own, they do no work for the rows that are out of sight."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from delegate.dashboard.lines import Span, fitted, strip_of
from delegate.dashboard.source import Row


class Table(ScrollView, can_focus=False):
    """The selection stays with its row, wherever the row moves."""

    COMPONENT_CLASSES = {"table--selected"}  # noqa: RUF012
    DEFAULT_CSS = """
    Table { height: auto; max-height: 35%; overflow: hidden auto; scrollbar-size-vertical: 1; }
    Table > .table--selected { background: $primary 40%; text-style: bold; }
    """

    class Moved(Message):
        """Another row is selected."""

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__()
        self.selected: str | None = None
        self._header = Row("", tuple(Span(column, "bold dim") for column in columns))
        self._rows: Sequence[Row] = ()
        self._widths = [len(column) for column in columns[:-1]]
        self._index = 0

    @property
    def current(self) -> Row | None:
        return self._rows[self._index] if self._rows else None

    def show(self, rows: Sequence[Row]) -> None:
        if rows == self._rows:
            return
        self._rows, self.virtual_size = rows, Size(0, len(rows) + 1)
        self._widths = [
            max(cell_len(row.cells[column].text) for row in (self._header, *rows))
            for column in range(len(self._widths))
        ]
        index = next((n for n, row in enumerate(rows) if row.key == self.selected), self._index)
        if index != self._index:
            self.call_after_refresh(self._reveal)
        self._select(index)

    def move(self, by: int) -> None:
        self._select(self._index + by)
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        if event.y:
            self._select(self.scroll_offset.y + event.y - 1)

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        if y and index >= len(self._rows):
            return Strip.blank(width, self.rich_style)
        widths = [min(each, width // 4) for each in self._widths]
        widths.append(width - sum(widths) - 2 * len(widths) - 2)
        cells = map(fitted, (self._rows[index] if y else self._header).cells, widths)
        is_selected = y > 0 and index == self._index
        mark = Span("▌" if is_selected else " ")  # For a terminal without colours.
        strip = strip_of((mark, *(span for cell in cells for span in (cell, Span("  ")))))
        style = self.get_component_rich_style("table--selected") if is_selected else self.rich_style
        return strip.adjust_cell_length(width).apply_style(style)

    def _select(self, index: int) -> None:
        self._index = max(min(index, len(self._rows) - 1), 0)
        key = self.current.key if self.current else None
        if key != self.selected:
            self.selected = key
            self.post_message(self.Moved())
        self.refresh()

    def _reveal(self) -> None:
        lowest = self._index - self.size.height + 2
        top = min(max(self.scroll_offset.y, lowest), self._index)
        self.scroll_to(y=top, animate=False, immediate=True)


class Pager(ScrollView, can_focus=False):
    """A page that grows is followed, and holds still while its reader has scrolled back."""

    DEFAULT_CSS = """
    Pager { height: 1fr; padding-left: 1; overflow: hidden scroll; scrollbar-size-vertical: 1; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._strips: Sequence[Strip] = ()
        self._grows = False
        self._follows = True

    @property
    def is_paused(self) -> bool:
        return self._grows and not self._follows

    def open(self, grows: bool) -> None:
        self._grows = False
        self.show(())
        self.scroll_to(y=0, animate=False, immediate=True)
        self._grows, self._follows = grows, True

    def show(self, strips: Sequence[Strip]) -> None:
        if self.is_paused or strips == self._strips:
            return
        self._strips, self.virtual_size = strips, Size(0, len(strips))
        self._follow()
        self.refresh()

    def on_resize(self) -> None:
        self._follow()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._follows = self.is_vertical_scroll_end

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        strip = self._strips[index] if index < len(self._strips) else Strip([])
        return strip.adjust_cell_length(width).apply_style(self.rich_style)

    def _follow(self) -> None:
        if self._grows and self._follows:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)
