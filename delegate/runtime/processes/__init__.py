"""Starting processes so that all of them, and only they, can be ended."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from delegate.runtime.clock import Stopwatch
from delegate.runtime.processes import keeper
from delegate.runtime.processes.capped import capped
from delegate.runtime.tails import read_tail

HEAD_BYTES = 2000
TAIL_BYTES = 6000


@dataclass(frozen=True)
class Place:
    """Where commands run, and on whose behalf."""

    folder: Path
    environment: Mapping[str, str]
    owner: str
    """A random token that every descendant inherits in its environment."""
    wrapper: Sequence[str] = ()
    """Arguments that go before each command, such as a sandbox's."""

    def using(self, **variables: str) -> "Place":
        return replace(self, environment={**self.environment, **variables})


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None if it ran out of time."""
    output: str
    """Both ends of what it printed."""


class Caps(NamedTuple):
    """How many bytes to keep of each end of a command's output. None keeps all."""

    log: int | None = None
    stdout: int | None = None


UNCAPPED = Caps()


@contextmanager
def kept(
    command: Sequence[str],
    place: Place,
    log: Path,
    stdout: Path | None = None,
    caps: Caps = UNCAPPED,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command`, appending its output to `log`. Nothing that it starts outlives the block."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:

        def opened(path: Path, mode: str, cap: int | None) -> IO[bytes]:
            file = stack.enter_context(path.open(mode))
            return stack.enter_context(capped(file, cap)) if cap else file

        errors = opened(log, "ab", caps.log)
        output = opened(stdout, "wb", caps.stdout) if stdout else errors
        yield stack.enter_context(_under_keeper(command, place, output, errors))


@contextmanager
def conversing(command: Sequence[str], place: Place, log: Path) -> Iterator[socket.socket]:
    """Like `kept`. Yields our end of the command's standard input and output."""
    ours, theirs = socket.socketpair()
    with ours, ExitStack() as stack:
        errors = stack.enter_context(log.open("ab"))
        with theirs.makefile("wb") as output, theirs:
            talking = place.using(**{keeper.READS_ITS_OUTPUT: "1"})
            stack.enter_context(_under_keeper(command, talking, output, errors))
        yield ours


@contextmanager
def _under_keeper(
    command: Sequence[str], place: Place, output: IO[bytes], errors: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        [sys.executable, "-I", keeper.__file__, *place.wrapper, *command],
        cwd=place.folder,
        env={**place.environment, mark_of(place.owner): "1"},
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=errors,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        process.wait()
        end_processes_of(place.owner)


def run_to_end(
    command: Sequence[str],
    place: Place,
    log: Path,
    seconds: float,
    stdout: Path | None = None,
    relay: Callable[[str], None] | None = None,
    caps: Caps = UNCAPPED,
) -> Finished:
    """`stdout` takes standard output apart from the log. `relay` gets the log as it grows."""
    start = relayed = size_of(log)
    code, clock = None, Stopwatch()
    with kept(command, place, log, stdout, caps) as process:
        while code is None and (left := seconds - clock.read()) > 0:
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(min(left, 1))
            if relay and (end := size_of(log)) > relayed:
                relay(tail(log, relayed))
                relayed = end
    return Finished(code, both_ends(log, start))


def load_of_others(owner: str, seconds: float = 0.5) -> float:
    """How many cores the processes of other owners keep busy over the next `seconds`."""

    def times() -> dict[int, float]:
        found = {}
        for process in psutil.process_iter(["environ", "cpu_times"]):
            marks = {name for name in process.info["environ"] or () if name.startswith(mark_of(""))}
            has_other_owner = bool(marks - set(os.environ)) and mark_of(owner) not in marks
            if has_other_owner and process.info["cpu_times"]:
                found[process.pid] = sum(process.info["cpu_times"][:4])
        return found

    if not (before := times()):
        return 0
    time.sleep(seconds)
    return sum(now - before.get(pid, 0) for pid, now in times().items()) / seconds


def end_processes_of(owner: str) -> None:
    """End every process that has `owner`'s mark, in case their keeper was itself killed."""
    mark = mark_of(owner)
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
    end = read_tail(log, TAIL_BYTES, start)
    text = end.text.strip()
    return f"[{end.skipped:,} earlier bytes left out]\n{text}" if end.skipped else text


def both_ends(log: Path, start: int) -> str:
    """A compiler's first error is at the start, and a test run's verdict at the end."""
    with log.open("rb") as file:
        file.seek(start)
        head = file.read(HEAD_BYTES)
    end = read_tail(log, TAIL_BYTES, start + len(head))
    middle = b"\n[...]\n" if end.skipped else b""
    return (head + middle + end.content).decode(errors="replace").strip()


def mark_of(owner: str) -> str:
    # The owner is in the variable's name, so that a nested owner adds its mark and keeps ours.
    return f"DELEGATE_OWNER_{owner}"
