"""The harness's side of an agent's `delegate cloud ...`, run as a program for each request.

Its argument is `BrokerSettings` as JSON, and its standard input is the agent's connection. It has
the user's keys, so it validates all that it reads there.
"""

import io
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from delegate.cloud import commands
from delegate.cloud.agents import admission
from delegate.cloud.agents.client import CloudReply, CloudRequest, HarnessClient
from delegate.cloud.archive import ARCHIVE
from delegate.cloud.grant import Charge, Grant
from delegate.cloud.job_history import JobHistory
from delegate.cloud.local_state import LocalState
from delegate.cloud.planning.work import Payload, job_name
from delegate.cloud.settings import CloudSettings, configured
from delegate.runtime.errors import DelegateError, InputError, SetupError
from delegate.runtime.output import note, show
from delegate.runtime.settings import Settings
from delegate.runtime.store.access import BucketAccess
from delegate.runtime.stored import first_fault

_LONGEST_REQUEST_BYTES = 10**6
_CHUNK_BYTES = 2**20


class BrokerSettings(Settings):
    checkout: Path
    grant: Grant
    readable: list[str]
    writable: list[str]


def carry_out(request: CloudRequest, tar_file: Path, settings: BrokerSettings) -> None:
    own = configured(settings.checkout, CloudSettings())
    admission.require_allowed_flags(request.flags, own)
    local = LocalState(configured(settings.checkout, request.flags), settings.grant)
    match request.verb:
        case "plan" | "launch" if request.work:
            admission.require_allowed_work(
                request.work, own, BucketAccess(settings.readable, settings.writable)
            )
            payload, name = Payload(request.work, tar_file), job_name(request.work, request.name)
            _require_own_or_new(JobHistory(request.work.store, name), settings.grant)
            if request.verb == "plan":
                commands.plan(local, payload, name, request.as_json)
            else:
                commands.launch(local, payload, name, request.as_json, lambda _: payload)
        case "plan" | "launch":
            if request.verb == "launch" and local.settings.hours and not settings.grant.hours:
                # Refused now, before the agent's side has packed anything.
                settings.grant.require(Charge(logbook="", hours=local.settings.hours))
            show(local.settings.model_dump_json(exclude_unset=True))
        case "status":
            commands.status(local, request.name, request.as_json)
        case "logs":
            commands.logs(
                local, local.history(request.name or "").name, request.follow, request.controller
            )
        case "cancel":
            commands.cancel(local, local.history(request.name or "").name, request.as_json)


def _require_own_or_new(history: JobHistory, grant: Grant) -> None:
    if history.store.location not in grant.job_locations() and history.launches():
        raise InputError(
            f"{history.name} is a job that this run did not launch. Give yours another --name."
        )


def _receive(stream: BinaryIO, tar_file: Path) -> CloudRequest:
    try:
        request = CloudRequest.model_validate_json(stream.readline(_LONGEST_REQUEST_BYTES))
    except ValidationError as error:
        raise InputError(
            f"The harness cannot read this request ({first_fault(error)}). It runs the user's "
            "delegate, so keep to what that one sends."
        ) from error
    with tar_file.open("wb") as file:
        while missing := request.archive_bytes - file.tell():
            if not file.write(stream.read(min(missing, _CHUNK_BYTES))):
                raise InputError("The job's files were cut short. Run the command again.")
    return request


class _Printer(io.TextIOBase):
    """Replaces standard output or error, and sends what is printed to the agent."""

    def __init__(self, connection: socket.socket, field: str) -> None:
        self._connection, self._field = connection, field

    def write(self, text: str) -> int:
        _reply(self._connection, CloudReply.model_validate({self._field: text}))
        return len(text)


def _reply(connection: socket.socket, reply: CloudReply) -> None:
    with suppress(OSError):
        connection.sendall(f"{reply.model_dump_json(exclude_unset=True)}\n".encode())


def _interrupt_at_hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        while connection.recv(_CHUNK_BYTES):
            pass
    os.killpg(os.getpid(), signal.SIGINT)


def _answer(connection: socket.socket, settings: BrokerSettings) -> int:
    settings.grant.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".received-", dir=settings.grant.folder) as scratch:
        request = _receive(connection.makefile("rb"), tar_file := Path(scratch, ARCHIVE))
        threading.Thread(target=_interrupt_at_hang_up, args=[connection], daemon=True).start()
        # A run that an agent started uses that agent's grant. Otherwise it could grant itself more.
        if outer := HarnessClient.around():
            return outer.carry_out(request, tar_file if request.archive_bytes else None)
        carry_out(request, tar_file, settings)
    return 0


def main(settings: BrokerSettings) -> None:
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Or SkyPilot would read what the agent sends.
    sys.stdout, sys.stderr = _Printer(connection, "out"), _Printer(connection, "err")
    # A harness that was started in the background ignores SIGINT, and we inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        code = _answer(connection, settings)
    except (DelegateError, OSError) as error:
        note(f"error: {error}")
        code = error.exit_code if isinstance(error, DelegateError) else SetupError.exit_code
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _reply(connection, CloudReply(exit_code=code))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(BrokerSettings.model_validate_json(sys.argv[1]))
