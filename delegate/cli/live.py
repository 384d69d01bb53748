"""The live view of a run, on standard error: what the agent is doing and what it has cost."""

import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from delegate.cli.reports import line_of
from delegate.harness.state.journal import Journal
from delegate.harness.state.transcript import TranscriptLine
from delegate.runtime.output import dollars, duration, note, plain

if TYPE_CHECKING:
    from rich.text import Text

MAX_LINES = 12


class LiveView(ExitStack):
    """Prints each action as it happens. A terminal also gets a status line beneath them."""

    def __init__(self, among_others: bool = False) -> None:
        """Among other runs, only the harness's own lines are shown, under the run's name."""
        super().__init__()
        self._among_others = among_others
        self._journal: Journal | None = None
        self._print = note
        self._last_action = time.time()
        self._told_cost = 0.0

    def __call__(self, journal: Journal, entry: TranscriptLine) -> None:
        self._journal, self._last_action = journal, entry.at
        if entry.kind in ("prompt", "output"):
            return  # Long, and `delegate logs` has them.
        if self._among_others:
            if entry.kind != "harness":
                return
            entry = entry._replace(text=f"{journal.run.name}: {entry.text}")
        lines = entry.text.splitlines()
        if entry.kind != "harness" and len(lines) > MAX_LINES:
            entry = entry._replace(text="\n".join([*lines[:MAX_LINES], "…"]))
        if self._print is note and journal.run.spending.cost >= self._told_cost + 0.01:
            self._told_cost = journal.run.spending.cost
            cost = dollars(self._told_cost, journal.run.spending.is_estimate)
            entry = entry._replace(text=f"{entry.text}  [{cost} so far]")
        with suppress(OSError):  # A closed terminal must not keep the run from stopping cleanly.
            self._print(line_of(entry))

    def show_status(self) -> None:
        if not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        console = Console(stderr=True)
        self.enter_context(Live(console=console, get_renderable=self._status, transient=True))
        self._print = lambda text: console.print(Text(text), soft_wrap=True)

    def _status(self) -> "Text":
        from rich.text import Text

        if self._journal is None:
            return Text("starting")
        run = self._journal.run
        parts = [
            f"{run.name}: {run.wait if run.wait.reason else run.phase}",
            dollars(run.spending.cost, run.spending.is_estimate),
            f"{run.spending.tokens:,} tokens",
            f"resumes {run.spending.resumes}",
            f"last action {duration(time.time() - self._last_action)} ago",
        ]
        return Text(plain(" · ".join(parts)), "bold", no_wrap=True, overflow="ellipsis")
