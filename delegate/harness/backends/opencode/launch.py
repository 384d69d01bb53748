"""Starting `opencode serve` for a run, and opening its conversation for a person."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from delegate.harness.backends.opencode import binary
from delegate.runtime.clock import Stopwatch
from delegate.runtime.errors import AgentError, BusyError, SetupError
from delegate.runtime.files import atomic
from delegate.runtime.processes import Place, kept, size_of, tail

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Server

USER = "opencode"
ADDRESS = "server.json"
"""In the run's folder for as long as its server is up."""
LOG = "opencode.log"
SESSIONS = "opencode"
"""The folder of the run's database, which the server must be able to write."""
START_SECONDS = 120


@contextmanager
def serve(
    place: Place, folder: Path, password: str, reach: Callable[[int], int]
) -> Iterator["Server"]:
    """A server with its files in the run's `folder`. `reach` gives our way to a port of `place`."""
    (folder / SESSIONS).mkdir(exist_ok=True)
    log = folder / LOG
    start = size_of(log)
    command = [str(binary.find()[0]), "serve", "--hostname", "127.0.0.1", "--port", "0"]
    with kept(command, place.using(**own_variables(folder, password)), log) as process:
        from delegate.harness.backends.opencode.server import (
            connect,  # httpx loads while opencode does.
        )

        address = f"http://127.0.0.1:{reach(_await_port(process, log, start))}"
        with atomic(folder / ADDRESS) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(json.dumps([address, password]).encode())
        try:
            # Without the directory, version 1's routes for status answer as if all were idle.
            where = {} if binary.is_second() else {"directory": str(place.folder)}
            with connect(address, (USER, password), **where) as server:
                yield server
        finally:
            (folder / ADDRESS).unlink()


def open_conversation(folder: Path, worktree: Path, session: str, is_live: bool) -> int:
    """Hand the terminal to opencode, on the run's own server if that is up."""
    program, _ = binary.find()
    arguments, password = ["--standalone"] if binary.is_second() else [], token_urlsafe(24)
    arguments.append(str(worktree))
    if is_live:
        if not (folder / ADDRESS).exists():
            raise BusyError("No agent is at work in that run just now. Try again in a while.")
        address, password = json.loads((folder / ADDRESS).read_text())
        arguments = ["attach", address, "--dir", str(worktree)]
        arguments = ["--server", address, str(worktree)] if binary.is_second() else arguments
    environment = os.environ | own_variables(folder, password) | {"PWD": str(worktree)}
    command = [str(program), *arguments, "--session", session]
    with subprocess.Popen(command, cwd=worktree, env=environment) as process:
        try:
            return process.wait()
        finally:
            process.terminate()
            process.wait()


def own_variables(folder: Path, password: str) -> dict[str, str]:
    return {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        # The worktree's settings and plugins are the agent's to write.
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_SERVER_USERNAME": USER,
        "OPENCODE_SERVER_PASSWORD": password,
        "OPENCODE_PASSWORD": password,
        # Servers that create one database together crash.
        "OPENCODE_DB": str(
            folder / SESSIONS / ("sessions-2.db" if binary.is_second() else "sessions.db")
        ),
    }


def _await_port(process: subprocess.Popen[bytes], log: Path, start: int) -> int:
    clock = Stopwatch()
    while process.poll() is None and clock.read() < START_SECONDS:
        if match := re.search(r"listening on http://127\.0\.0\.1:(\d+)", tail(log, start)):
            return int(match[1])
        time.sleep(0.02)
    if process.returncode == 1:  # Its own refusal, which another try would only repeat.
        raise SetupError(f"opencode would not start: {tail(log, start)}")
    raise AgentError(f"The opencode server did not start. {tail(log, start)}".strip())
