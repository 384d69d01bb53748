"""The harness's side of an agent's `delegate cloud ...`: a program that takes its `Terms` as JSON.

It carries out the one order that comes on the connection that is its standard input. It has the
user's keys, and takes all that it reads there as data.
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

from delegate.cluster.cloud import admission, commands
from delegate.cluster.cloud.desk import Desk
from delegate.cluster.cloud.grant import Charge, Grant
from delegate.cluster.cloud.logbook import Logbook
from delegate.cluster.cloud.orders import Harness, Order, Reply
from delegate.cluster.cloud.parcel import ARCHIVE
from delegate.cluster.cloud.plan import Shipment, job_name
from delegate.cluster.cloud.settings import CloudSettings, configured
from delegate.runtime.errors import DelegateError, InputError, SetupError
from delegate.runtime.output import note, show
from delegate.runtime.settings import Settings
from delegate.runtime.store.access import Access

_LONGEST_ORDER_BYTES = 10**6
_CHUNK_BYTES = 2**20


class Terms(Settings):
    checkout: Path
    grant: Grant
    readable: list[str]
    writable: list[str]


def carry_out(order: Order, archive: Path, terms: Terms) -> None:
    own = configured(terms.checkout, CloudSettings())
    admission.require_allowed_flags(order.flags, own)
    desk = Desk(configured(terms.checkout, order.flags), terms.grant)
    match order.verb:
        case "plan" | "launch" if order.work:
            admission.require_allowed_work(order.work, own, Access(terms.readable, terms.writable))
            shipment, name = Shipment(order.work, archive), job_name(order.work, order.name)
            _require_own_or_new(Logbook(order.work.store, name), terms.grant)
            if order.verb == "plan":
                commands.plan(desk, shipment, name, order.as_json)
            else:
                commands.launch(desk, shipment, name, order.as_json, lambda _: shipment)
        case "plan" | "launch":
            if order.verb == "launch" and desk.settings.hours and not terms.grant.hours:
                # Refused now, before the agent's side has packed anything.
                terms.grant.require(Charge(logbook="", hours=desk.settings.hours))
            show(desk.settings.model_dump_json(exclude_unset=True))
        case "status":
            commands.status(desk, order.name, order.as_json)
        case "logs":
            commands.logs(desk, desk.logbook(order.name or "").name, order.follow, order.controller)
        case "cancel":
            commands.cancel(desk, desk.logbook(order.name or "").name, order.as_json)


def _require_own_or_new(logbook: Logbook, grant: Grant) -> None:
    if logbook.store.location not in grant.logbooks() and logbook.launches():
        raise InputError(
            f"{logbook.name} is a job that this run did not launch. Give yours another --name."
        )


def _receive(stream: BinaryIO, archive: Path) -> Order:
    try:
        order = Order.model_validate_json(stream.readline(_LONGEST_ORDER_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        fault = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(
            f"The harness cannot read this order ({fault}). It runs the user's delegate, so keep "
            "to what that one sends."
        ) from error
    with archive.open("wb") as file:
        while missing := order.archive_bytes - file.tell():
            if not file.write(stream.read(min(missing, _CHUNK_BYTES))):
                raise InputError("The job's files were cut short. Run the command again.")
    return order


class _Printer(io.TextIOBase):
    """Stands for standard output or error."""

    def __init__(self, connection: socket.socket, field: str) -> None:
        self._connection, self._field = connection, field

    def write(self, text: str) -> int:
        _reply(self._connection, Reply.model_validate({self._field: text}))
        return len(text)


def _reply(connection: socket.socket, reply: Reply) -> None:
    with suppress(OSError):
        connection.sendall(f"{reply.model_dump_json(exclude_unset=True)}\n".encode())


def _interrupt_at_hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        while connection.recv(_CHUNK_BYTES):
            pass
    os.killpg(os.getpid(), signal.SIGINT)


def _answer(connection: socket.socket, terms: Terms) -> int:
    terms.grant.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".received-", dir=terms.grant.folder) as scratch:
        order = _receive(connection.makefile("rb"), archive := Path(scratch, ARCHIVE))
        threading.Thread(target=_interrupt_at_hang_up, args=[connection], daemon=True).start()
        # A run that an agent started has that agent's grant, or it could grant itself more.
        if outer := Harness.around():
            return outer.carry_out(order, archive if order.archive_bytes else None)
        carry_out(order, archive, terms)
    return 0


def main(terms: Terms) -> None:
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Or SkyPilot would read what the agent sends.
    sys.stdout, sys.stderr = _Printer(connection, "out"), _Printer(connection, "err")
    # A harness that was started in the background hands down that this signal is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        code = _answer(connection, terms)
    except (DelegateError, OSError) as error:
        note(f"error: {error}")
        code = error.exit_code if isinstance(error, DelegateError) else SetupError.exit_code
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _reply(connection, Reply(exit_code=code))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(Terms.model_validate_json(sys.argv[1]))
