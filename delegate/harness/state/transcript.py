"""What happened in a run, line by line, for people to read."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from delegate.runtime.files import naming_full_disk

FILE = "transcript.jsonl"
MAX_ENTRY_CHARACTERS = 20_000

LineKind = Literal["harness", "prompt", "agent", "tool", "output"]


class TranscriptLine(NamedTuple):
    at: float
    kind: LineKind
    text: str


def append(folder: Path, kind: LineKind, text: str) -> TranscriptLine:
    if (extra := len(text) - MAX_ENTRY_CHARACTERS) > 0:
        text = f"{text[:MAX_ENTRY_CHARACTERS]}\n[{extra:,} more characters]"
    entry = TranscriptLine(time.time(), kind, text)
    with naming_full_disk(folder / FILE), (folder / FILE).open("a") as file:
        file.write(json.dumps(entry._asdict()) + "\n")
    return entry


def parse(line: bytes) -> TranscriptLine | None:
    """None if the line is damaged, which is no reason to hide the others."""
    with suppress(ValueError, TypeError, OverflowError, OSError, RecursionError):
        # A crash can leave half an entry at the start of the next one's line.
        at, kind, text = TranscriptLine(**json.loads(line[line.rfind(b'{"at": ') :]))
        time.localtime(float(at))
        if isinstance(kind, str) and isinstance(text, str):
            return TranscriptLine(float(at), kind, text)
    return None


def entries(folder: Path, keep_waiting: Callable[[], bool]) -> Iterator[TranscriptLine]:
    """Every entry, and those that follow for as long as `keep_waiting` holds."""
    offset, waiting = 0, True
    while waiting:
        waiting = keep_waiting()  # Asked first, so that the last entries are not missed.
        if (folder / FILE).exists():
            with (folder / FILE).open("rb") as file:
                file.seek(offset)
                while (line := file.readline()).endswith(b"\n"):
                    offset += len(line)
                    if entry := parse(line):
                        yield entry
        if waiting:
            time.sleep(0.2)
