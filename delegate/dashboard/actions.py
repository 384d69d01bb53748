"""What a run did last, from the end of its transcript."""

from collections.abc import Iterator
from pathlib import Path

from delegate.harness.state import transcript
from delegate.harness.state.transcript import TranscriptLine
from delegate.runtime.tails import read_tail

TRANSCRIPT_BYTES = 256_000
"""Holds the longest entry, even if JSON spends twelve bytes on each of its characters."""
_GLANCE_BYTES = 2_000


def newest_entries(content: bytes) -> Iterator[TranscriptLine]:
    """The whole entries in a piece of a transcript, last first."""
    return filter(None, map(transcript.parse, reversed(content.split(b"\n")[:-1])))


def last_action(folder: Path) -> TranscriptLine | None:
    for size in (_GLANCE_BYTES, TRANSCRIPT_BYTES):
        for entry in newest_entries(
            read_tail(folder / transcript.FILE, size).from_line_start().content
        ):
            if entry.kind != "output":
                return entry
    return None
