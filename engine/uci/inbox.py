"""Commands as they arrive on a file descriptor, without a thread to wait for them."""

import os
import select
from collections import deque
from itertools import dropwhile

COMMANDS = frozenset(
    {"uci", "isready", "setoption", "ucinewgame", "position", "go", "stop", "ponderhit", "quit"}
)
LONGEST_LINE = 1 << 20
"""The longest possible game takes a tenth of this. The rest of a longer line is dropped."""


class Inbox:
    def __init__(self, descriptor: int) -> None:
        self.closed = False
        self._descriptor = descriptor
        self._partial = b""
        self._commands: deque[list[str]] = deque()

    def next(self) -> list[str]:
        """The words of the next command, once there is one. The end of the input is `quit`."""
        while not self._commands and not self.closed:
            self.receive(wait=True)
        return self._commands.popleft() if self._commands else ["quit"]

    def ahead(self) -> list[str]:
        """The commands that concern the running search: those up to the next `go`, and it.

        What follows that is meant for the next search, as in a script that is piped in whole.
        """
        names = []
        for name, *_ in self._commands:
            names.append(name)
            if name == "go":
                break
        return names

    def take(self, name: str) -> bool:
        """Remove the first command of this name from those `ahead`, if there is one."""
        names = self.ahead()
        if name in names:
            del self._commands[names.index(name)]
        return name in names

    def receive(self, *, wait: bool) -> None:
        if self.closed or not select.select([self._descriptor], [], [], None if wait else 0)[0]:
            return
        data = os.read(self._descriptor, 1 << 16)
        self.closed = not data
        *lines, partial = (self._partial + (data or b"\n")).replace(b"\r", b"\n").split(b"\n")
        self._partial = partial[:LONGEST_LINE]
        for line in lines:
            if words := line.decode("utf-8-sig", "replace").split():
                # UCI asks that unknown words before a command be skipped.
                command = list(dropwhile(lambda word: word not in COMMANDS, words))
                self._commands.append(command or words[:1])
