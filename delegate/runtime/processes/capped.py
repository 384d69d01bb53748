"""Keeping both ends of a command's output, however much it prints."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

# A daemon that escaped its keeper could hold the pipe open for ever.
_DRAIN_SECONDS = 10


@contextmanager
def capped(file: IO[bytes], size: int) -> Iterator[IO[bytes]]:
    """A pipe into `file`. The first `size` bytes arrive at once, and the last `size` at the end."""
    reading, writing = os.pipe()
    copier = threading.Thread(target=_copy, args=(reading, file, size), daemon=True)
    copier.start()
    try:
        with os.fdopen(writing, "wb") as pipe:
            yield pipe
    finally:
        copier.join(_DRAIN_SECONDS)


def _copy(reading: int, file: IO[bytes], size: int) -> None:
    def write(data: bytes | bytearray) -> None:
        # On a full disk the command must still be read from, or it would hang.
        with suppress(OSError, ValueError):
            os.write(file.fileno(), data)

    total, end = 0, bytearray()
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        while data := pipe.read(1 << 16):
            room = max(size - total, 0)
            write(data[:room])
            end += data[room:]
            del end[:-size]
            total += len(data)
    if total > 2 * size:
        write(f"\n[{total - 2 * size:,} bytes left out]\n".encode())
    write(end)
