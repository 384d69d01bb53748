"""The pages about one run: its transcript, diff, checks and summary."""

import time
from collections.abc import Callable
from itertools import islice
from typing import Any

from delegate.dashboard.actions import TRANSCRIPT_BYTES, last_action, newest_entries
from delegate.dashboard.lines import Line, Span, line
from delegate.dashboard.source import Page
from delegate.harness.state import overview, transcript
from delegate.harness.state.journal import COMMANDS_LOG, Journal
from delegate.harness.state.repository import Repository
from delegate.runtime.output import dollars, duration, size
from delegate.runtime.tails import read_tail

MAX_ENTRIES = 500
MAX_DIFF_LINES = 5000
MAX_DIFF_COLUMNS = 1000
CHECKS_BYTES = 64_000

_STATES = {"landed": "green", "discarded": "dim", "failed": "red", "interrupted": "red"}
_KINDS = {"harness": "yellow", "prompt": "magenta", "tool": "cyan", "output": "dim"}
_SIGNS = {"+": "green", "-": "red", "@": "cyan", "\\": "dim", " ": ""}


def style_of(facts: dict[str, Any]) -> str:
    """Of a run's state."""
    return "bold cyan" if facts["pid"] else _STATES.get(facts["state"], "yellow")


def _transcript(repository: Repository, journal: Journal) -> list[Line]:
    content, skipped = read_tail(
        journal.folder / transcript.FILE, TRANSCRIPT_BYTES
    ).from_line_start()
    entries = list(islice(newest_entries(content), MAX_ENTRIES + 1))
    lines: list[Line] = [
        (
            Span(time.strftime("%H:%M:%S ", time.localtime(entry.at)), "dim"),
            Span(f"{entry.kind:8}", _KINDS.get(entry.kind, "bold")),
            Span(entry.text.rstrip(), "dim" if entry.kind in ("output", "prompt") else ""),
        )
        for entry in reversed(entries[:MAX_ENTRIES])
    ]
    if skipped or len(entries) > MAX_ENTRIES:
        return [line(f"For what came before: delegate logs {journal.run.name}", "dim"), *lines]
    return lines or [line("Nothing has happened yet.", "dim")]


def _diff(repository: Repository, journal: Journal) -> list[Line]:
    from delegate.harness.diffs import diff_of  # Slow to load.

    rows = list(islice(diff_of(repository, journal.run), MAX_DIFF_LINES + 1))
    lines, in_hunk = list[Line](), False
    for row in rows[:MAX_DIFF_LINES]:
        text = row[:MAX_DIFF_COLUMNS].removesuffix("\r")
        if len(row) > MAX_DIFF_COLUMNS:
            text += "…"
        in_hunk = row.startswith("@@") or (in_hunk and row[:1] in _SIGNS)
        if in_hunk:
            # The sign stands apart, so that what is folded cannot pass for a line of the diff.
            lines.append((Span(text[0], _SIGNS[text[0]]), Span(text[1:], _SIGNS[text[0]])))
        elif row.startswith("diff --git "):
            if lines:
                lines.append(line())
            lines.append(line(text, "bold"))
        elif not row.startswith(("index ", "--- ", "+++ ")):
            lines.append(line(text, "dim"))
    if len(rows) > MAX_DIFF_LINES:
        lines.append(line(f"The diff goes on beyond these {MAX_DIFF_LINES:,} lines.", "yellow"))
    return lines or [line("No changes.", "dim")]


def _checks(repository: Repository, journal: Journal) -> list[Line]:
    run, facts = journal.run, overview.describe(repository, journal)
    content, skipped = read_tail(journal.folder / COMMANDS_LOG, CHECKS_BYTES).from_line_start()
    rows = content.decode(errors="replace").splitlines()
    lines = [line(row, "bold" if row.startswith("$ ") else "") for row in rows]
    if skipped:
        where = repository.relative(journal.folder / COMMANDS_LOG)
        lines.insert(0, line(f"The {size(skipped)} before this are in {where}", "dim"))
    lines = [*(lines or [line("No setup command or check has printed anything.", "dim")]), line()]
    if run.conversation.sent_back and run.conversation.sent_back != run.status.reason:
        lines.append((Span("Last sent back: ", "yellow"), Span(run.conversation.sent_back)))
    now = run.status.reason or (f"as {facts['commit'][:10]}" if facts["commit"] else "")
    if facts["pid"] and (action := last_action(journal.folder)):
        now = action.text.partition("\n")[0]
    return [*lines, (Span(f"{facts['state']} ", style_of(facts)), Span(now))]


def _summary(repository: Repository, journal: Journal) -> list[Line]:
    from delegate.runtime.documents import split_front_matter

    run, facts = journal.run, overview.describe(repository, journal)
    spent = [
        duration(run.spending.seconds),
        dollars(run.spending.cost, run.spending.is_estimate),
        f"{run.spending.tokens:,} tokens",
    ]
    spent += [f"resumes {run.spending.resumes}", facts["model"], run.order.brief]
    lines = [(Span(f"{facts['state']} ", style_of(facts)), Span(" · ".join(filter(None, spent))))]
    notes = [line(text, "yellow") for text in (run.status.reason, *run.remarks.warnings) if text]
    if facts["next"] and not facts["pid"]:
        notes.append(line(facts["next"], "bold"))
    if not (text := overview.summary_text(repository, journal)):
        return [*lines, *notes, line(), line("There is no summary.", "dim")]
    # The first line has given the figures of the front matter.
    text = split_front_matter(text, f"The summary of {run.name}")[1].strip()
    body = [line(row, "bold" if row.startswith("#") else "") for row in text.splitlines()]
    return [*lines, *notes, line(), *body]


OF_A_RUN: dict[Page, Callable[[Repository, Journal], list[Line]]] = {
    Page("Transcript", grows=True): _transcript,
    Page("Diff"): _diff,
    Page("Checks", grows=True): _checks,
    Page("Summary"): _summary,
}
