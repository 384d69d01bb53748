"""The table of runs. A run that has ended is read again only when its journal changes."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from delegate.dashboard import pages
from delegate.dashboard.actions import last_action
from delegate.dashboard.lines import Line, Span, line
from delegate.dashboard.source import Listing, Page, Row
from delegate.harness.state import journal, overview, waitlist
from delegate.harness.state.repository import WAITING, Repository
from delegate.runtime.errors import FormatError
from delegate.runtime.output import dollars, duration

_ACTION_CHARACTERS = 300
_QUEUED = "Its batch has yet to start it."

_Stamp = tuple[int, int, int]


class _Group(IntEnum):
    RUNNING = 0
    WAITING = 1
    """For a person."""
    QUEUED = 2
    OVER = 3


@dataclass(frozen=True)
class _Seen:
    row: Row
    group: _Group
    started: float = 0.0
    cost: float = 0.0
    stamp: _Stamp | None = None
    """Of the journal, if nothing else can change the row."""


class Runs:
    columns: Sequence[str] = ("RUN", "STATE", "TIME", "COST", "LAST ACTION")
    pages: Sequence[Page] = tuple(pages.OF_A_RUN)
    when_empty = "No runs yet. Start one with: delegate run briefs/NAME.md"

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._folder = str(repository.folder_of(""))
        self._seen: dict[str, _Seen] = {}

    def listing(self) -> Listing:
        self._seen = {name: seen for name in self._repository.names() if (seen := self._see(name))}
        runs = sorted(self._seen.values(), key=lambda seen: (seen.group, -seen.started))
        count = Counter(seen.group for seen in runs)
        queued = f"{count[_Group.QUEUED]} queued · " if count[_Group.QUEUED] else ""
        headline = (
            f"{count[_Group.RUNNING]} running · {count[_Group.WAITING]} waiting for you · "
            f"{queued}{count[_Group.OVER]:,} over · ${sum(seen.cost for seen in runs):,.2f}"
        )
        return Listing(headline, [seen.row for seen in runs])

    def page(self, key: str, page: Page, width: int) -> list[Line]:
        if waiting := waitlist.in_place_of(self._repository, key, self._repository.latest(key)):
            return [line(waiting[1] or _QUEUED, "dim")]
        return pages.OF_A_RUN[page](self._repository, self._repository.find(key))

    def _see(self, name: str) -> _Seen | None:
        stamp, before = self._stamp(name), self._seen.get(name)
        if stamp and before and before.stamp == stamp:
            return before
        try:
            latest = self._repository.latest(name)
        except (FormatError, OSError) as error:
            return _without_run(name, Span("unreadable", "red"), str(error), _Group.WAITING)
        match waitlist.in_place_of(self._repository, name, latest):
            case "queued", _:
                return _without_run(name, Span("queued", "dim"), "", _Group.QUEUED)
            case state, reason:
                return _without_run(name, Span(state, "yellow"), reason, _Group.WAITING)
        return self._read(name, latest, stamp) if latest else None

    def _stamp(self, name: str) -> _Stamp | None:
        # Without pathlib, which would treble the cost of looking over a thousand runs.
        with suppress(OSError, ValueError):
            entries = os.listdir(f"{self._folder}/{name}")  # noqa: PTH208
            if WAITING in entries:
                return None  # That changes without the journal.
            number = max(int(entry) for entry in entries if entry.isdecimal())
            found = os.stat(f"{self._folder}/{name}/{number}/{journal.FILE}")  # noqa: PTH116
            return number, found.st_mtime_ns, found.st_size
        return None

    def _read(self, name: str, latest: journal.Journal, stamp: _Stamp | None) -> _Seen:
        run, facts = latest.run, overview.describe(self._repository, latest)
        group = _Group.RUNNING if facts["pid"] else _Group.OVER if run.is_over else _Group.WAITING
        news = run.status.reason if run.outcome else ""
        if facts["state"] == "landed":
            news = f"Landed on {run.branch} as {facts['commit']!s:.10}"
        if not news and (action := last_action(latest.folder)):
            ago = f"{duration(max(time.time() - action.at, 0))} ago: " if facts["pid"] else ""
            news = ago + action.text
        cost = 0 if run.order.role == "leader" else run.spending.cost  # Its ideas count that.
        cells = (
            Span(name),
            Span(facts["state"], pages.style_of(facts)),
            Span(duration(60 * facts["elapsed_minutes"])),
            Span(dollars(run.spending.cost, run.spending.is_estimate)),
            Span(news[:_ACTION_CHARACTERS], "dim" if run.is_over else ""),
        )
        return _Seen(Row(name, cells), group, run.started, cost, stamp if run.outcome else None)


def _without_run(name: str, state: Span, news: str, group: _Group) -> _Seen:
    return _Seen(Row(name, (Span(name), state, Span(""), Span(""), Span(news))), group)
