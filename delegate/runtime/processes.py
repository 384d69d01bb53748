"""Starting processes so that all of them, and only they, can be ended."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from delegate.runtime import keeper

TAIL_BYTES = 6000


@dataclass(frozen=True)
class Place:
    """Where commands run, and on whose behalf."""

    folder: Path
    environment: Mapping[str, str]
    owner: str
    """A random token that every descendant inherits in its environment."""


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None if it ran out of time."""
    output: str
    """The end of what it printed."""


@contextmanager
def kept(command: Sequence[str], place: Place, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command`, appending its output to `log`. Nothing that it starts outlives the block."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-I", keeper.__file__, *command],
            cwd=place.folder,
            env={**place.environment, _mark(place.owner): "1"},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        process.wait()
        end_processes_of(place.owner)


def run_to_end(command: Sequence[str], place: Place, log: Path, seconds: float) -> Finished:
    start = size_of(log)
    code = None
    with kept(command, place, log) as process, suppress(subprocess.TimeoutExpired):
        code = process.wait(seconds)
    return Finished(code, tail(log, start))


def end_processes_of(owner: str) -> None:
    """End whatever carries `owner`'s mark: the net under a keeper that was itself killed."""
    mark = _mark(owner)
    keeper.end_all(
        lambda: [
            process
            for process in psutil.process_iter(["environ"])
            if mark in (process.info["environ"] or ()) and process.pid != os.getpid()
        ]
    )


def size_of(log: Path) -> int:
    return log.stat().st_size if log.exists() else 0


def tail(log: Path, start: int) -> str:
    """The end of what `log` holds from byte `start` on."""
    with log.open("rb") as file:
        skipped = max(0, size_of(log) - start - TAIL_BYTES)
        file.seek(start + skipped)
        text = file.read(TAIL_BYTES).decode(errors="replace").strip()
    return f"[{skipped:,} earlier bytes left out]\n{text}" if skipped else text


def _mark(owner: str) -> str:
    # In the name, not the value, so that a nested owner adds its mark and keeps ours.
    return f"DELEGATE_OWNER_{owner}"
