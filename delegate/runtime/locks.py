"""Locks between the processes of one machine. The kernel frees one when its holder dies."""

import fcntl
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from delegate.runtime.errors import BusyError

_POLL_SECONDS = 0.02
# `holder`, which `ls` and the dashboard call, takes the lock for an instant. Wait that out.
_GLANCE_SECONDS = 0.5


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def held(
        self, patience: float = math.inf, waiting: Callable[[], None] | None = None
    ) -> Iterator[int]:
        """Hold the lock, and yield its descriptor. Calls `waiting` once if it must wait."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o644)
        try:
            deadline = time.monotonic() + patience
            while not try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise BusyError(f"{self.path} is held by process {self.holder()}.")
                if waiting:
                    waiting()
                    waiting = None
                time.sleep(_POLL_SECONDS)
            self.sign()
            yield descriptor
        finally:
            # Closing is not enough: a child may have inherited the descriptor.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    @contextmanager
    def held_or_refused(self, refusal: Callable[[int | None], str]) -> Iterator[None]:
        """Hold the lock, or raise `BusyError`. `refusal` makes its message from the holder's id."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self.held(patience=_GLANCE_SECONDS))
            except BusyError:
                raise BusyError(refusal(self.holder())) from None
            yield

    def sign(self) -> None:
        """Name this process as the holder."""
        with self.path.open("r+b", buffering=0) as file:
            file.write(b"%-10d" % os.getpid())

    def holder(self) -> int | None:
        """The process that holds the lock now."""
        try:
            with self.path.open("rb") as file:
                if try_lock(file.fileno(), shared=True):
                    return None
                # Empty until a new holder has written its id.
                return int(file.read().strip() or 0) or None
        except FileNotFoundError:
            return None


def try_lock(descriptor: int, shared: bool = False) -> bool:
    """Lock an open file or folder until it is closed. False if someone else holds it."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
