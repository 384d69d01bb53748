"""The ends of files that grow without bound."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from delegate.harness.state import transcript
from delegate.harness.state.transcript import Entry

TRANSCRIPT_BYTES = 256_000
"""Holds the longest entry, even if JSON spends twelve bytes on each of its characters."""
_GLANCE_BYTES = 2_000


class Tail(NamedTuple):
    content: bytes
    skipped: int


def tail(path: Path, size: int) -> Tail:
    """At most the last `size` bytes, from the start of a line if one starts in them."""
    try:
        with path.open("rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            content = file.read(size)
    except FileNotFoundError:
        return Tail(b"", 0)
    cut = content.find(b"\n", 0, -1) + 1 if start else 0
    return Tail(content[cut:], start + cut)


def newest_entries(content: bytes) -> Iterator[Entry]:
    """The whole entries in a piece of a transcript, last first."""
    return filter(None, map(transcript.parse, reversed(content.split(b"\n")[:-1])))


def last_action(folder: Path) -> Entry | None:
    for size in (_GLANCE_BYTES, TRANSCRIPT_BYTES):
        for entry in newest_entries(tail(folder / transcript.FILE, size).content):
            if entry.kind != "output":
                return entry
    return None
