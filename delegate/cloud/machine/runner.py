"""The programs that one machine runs for a job: relayed, logged, and stopped in time."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from delegate.runtime.processes.keeper import end_all

LOG_BYTES = 1_000_000
"""The end of a machine's output that is kept in the store."""
_POLL_SECONDS = 0.05
_SHORTEST_SECRET = 6


class ChildRunner:
    """Does not use `processes.kept`, which gives a program only two seconds to save."""

    def __init__(self, deadline: float, grace: float, secrets: Iterable[str]) -> None:
        self.deadline, self._grace = deadline, grace
        self.stop_reason = ""
        """Why the work must end before the deadline."""
        self._secrets = [os.fsencode(s) for s in secrets if len(s) >= _SHORTEST_SECRET]
        self._log, self._recorded, self._command_began = bytearray(), 0, 0
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)

    @property
    def log(self) -> bytes:
        return bytes(self._log)

    @property
    def output(self) -> str:
        """What the log still holds of the latest command's."""
        own = min(self._recorded - self._command_began, len(self._log))
        return self._log[len(self._log) - own :].decode(errors="replace")

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self.deadline

    def say(self, text: str) -> None:
        self._record(f"delegate cloud: {text}\n".encode())

    def run(self, command: Sequence[str], folder: Path) -> int:
        """The command's exit code, as a shell gives it. It gets SIGTERM before any SIGKILL."""
        self._command_began = self._recorded
        child = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        relay = threading.Thread(target=self._relay, args=[child.stdout], daemon=True)
        relay.start()
        while child.poll() is None and not (self.stop_reason or self.is_late):
            time.sleep(_POLL_SECONDS)
        if child.poll() is None:
            family = psutil.Process().children(recursive=True)
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(self._grace)
            child.kill()
            end_all(lambda: family)
        code = child.wait()
        relay.join(5)  # Something that it left behind may hold the pipe for ever.
        return code if code >= 0 else 128 - code

    def _on_signal(self, number: int, _: object) -> None:
        self.stop_reason = f"The machine got {signal.Signals(number).name}."

    def _relay(self, output: IO[bytes]) -> None:
        with output:
            while line := output.readline(LOG_BYTES):
                self._record(line)

    def _record(self, line: bytes) -> None:
        for secret in self._secrets:
            line = line.replace(secret, b"[hidden]")
        self._log += line
        self._recorded += len(line)
        del self._log[:-LOG_BYTES]
        with suppress(OSError):  # The work goes on if SkyPilot's logger is the first to die.
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
