"""A run's durable record: one JSON line per change, each holding the whole state."""

import json
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from delegate.harness.state.run import Run, RunPart, Status
from delegate.research.wording import with_interval
from delegate.runtime.files import naming_full_disk, write_atomically
from delegate.runtime.stored import Format, Values
from delegate.runtime.tails import last_line

FILE = "journal.jsonl"
# Beside it, the terms as the run last read them.
BRIEF_SNAPSHOT = "brief.md"
CONFIG_SNAPSHOT = "config.json"
# What the agent is told of the run before this one.
EARLIER = "earlier.md"
# And what setup, hooks and checks have printed.
COMMANDS_LOG = "commands.log"

_RUN = TypeAdapter(Run)
_FIELD_OF: dict[Any, str] = {each.type: each.name for each in fields(Run)}
_CURE = "Each line holds the whole state, so a bad one can be removed."


def _from_format_1(flat: Values) -> Values:
    """Format 1 had every field at the top level. Each part now picks out its own."""
    parts = ("status", "order", "files", "conversation", "spending", "review", "measurement")
    grouped = flat | dict.fromkeys(parts, flat)
    grouped["study"] = flat | {"fingerprint": flat["studied"], "commits": flat["study_commits"]}
    grouped["study"]["verdicts"] = [_finding_of_format_1(each) for each in flat["verdicts"]]
    grouped["landing"] = flat | {"began": flat["landing_began"]}
    grouped["remarks"] = {"warnings": flat["warnings"]}
    grouped["elapsed"] = flat["seconds"]
    if flat["session"]:
        grouped["remarks"]["confinement"] = [
            "**An earlier release began this run**, and let its agent read your files and use "
            "the network."
        ]
    return grouped


def _finding_of_format_1(test: Values) -> Values:
    """Attempts were not yet counted, so each verdict stood on its own."""
    outcome = verdict = test["verdict"]
    if test["interval"]:
        outcome = f"{verdict}, {with_interval(test['estimate'], *test['interval'])}"
    added = {"attempt": 1, "level": None, "counts_as": verdict, "outcome": outcome, "reason": None}
    return test | added


FORMAT = Format(2, upgrades={1: _from_format_1})


class Journal:
    """Only the holder of the run's lock may write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE
        self._writing = threading.Lock()  # The proxy's threads record what they refuse.
        line, self._end = last_line(self.path)
        self.run = self._decode(line)
        self._has_written = False

    @classmethod
    def create(cls, folder: Path, run: Run) -> "Journal":
        write_atomically(folder / FILE, _encode(replace(run, updated=run.started)))
        return cls(folder)

    def record(self, *parts: RunPart | Status) -> None:
        """Replace these parts of the run, all in one line."""
        changes: dict[str, Any] = {_FIELD_OF[type(part)]: part for part in parts}
        with self._writing, naming_full_disk(self.path), self.path.open("r+b") as file:
            now = time.time()
            held = max(now - self.run.updated, 0) if self._has_written else 0
            run = replace(self.run, **changes, updated=now, elapsed=self.run.elapsed + held)
            line = _encode(run)
            file.truncate(self._end)  # Drops a line that a crash cut short.
            file.seek(self._end)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self.run, self._end = run, self._end + len(line)
            self._has_written = True

    def history(self) -> Iterator[Run]:
        """The run as it was at each change of phase or outcome."""
        before = None
        with self.path.open("rb") as file:
            for run in (self._decode(line) for line in file if line.endswith(b"\n")):
                if (run.phase, run.outcome) != before:
                    before = run.phase, run.outcome
                    yield run

    def _decode(self, line: bytes) -> Run:
        return FORMAT.parse(_RUN.validate_python, line, self.path, _CURE)


def _encode(run: Run) -> bytes:
    # Not by pydantic, which refuses the lone surrogates that stand for a file name's odd bytes.
    return json.dumps({"format": FORMAT.version, **asdict(run)}).encode() + b"\n"
