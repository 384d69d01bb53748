"""Reading the end of a file that grows without bound, and nothing before it."""

import os
from pathlib import Path
from typing import IO, NamedTuple

_FIRST_WINDOW_BYTES = 4096


class Tail(NamedTuple):
    content: bytes
    skipped: int
    """How many bytes before `content` were left out."""

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    def from_line_start(self) -> "Tail":
        """Without the first line if that may be cut, unless it is the only line."""
        if not self.skipped:
            return self
        cut = self.content.find(b"\n", 0, -1) + 1
        return Tail(self.content[cut:], self.skipped + cut)


def tail_of(file: IO[bytes], size: int, start: int = 0) -> Tail:
    """At most the last `size` bytes of what an open file holds from byte `start` on."""
    first = file.seek(max(file.seek(0, os.SEEK_END) - size, start))
    return Tail(file.read(size), first - start)


def read_tail(path: Path, size: int, start: int = 0) -> Tail:
    """Like `tail_of`. A file that does not exist yet is empty."""
    try:
        with path.open("rb") as file:
            return tail_of(file, size, start)
    except FileNotFoundError:
        return Tail(b"", 0)


def last_line(path: Path) -> tuple[bytes, int]:
    """The last line that has its line feed, and the offset just after that."""
    window = _FIRST_WINDOW_BYTES
    with path.open("rb") as file:
        while True:
            content, skipped = tail_of(file, window)
            whole, newline, _ = content.rpartition(b"\n")
            if b"\n" in whole or not skipped:
                return whole.rpartition(b"\n")[2], skipped + len(whole) + len(newline)
            window *= 8
