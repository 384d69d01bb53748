"""The loopback that a confined command sees, on which the harness offers its services."""

import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from delegate.harness.isolation import bridge
from delegate.harness.isolation.walls import Swap, Walls

HOST = "127.0.0.1"
PYTHON = [os.path.realpath(sys.executable), "-I", "-S"]
"""Starts quickly, and loads nothing from the current folder."""

_FIRST_PORT = 61001
"""Above those that the kernel hands out by itself."""
_INSIDE = Path("/run/delegate")

Serve = Callable[[socket.socket], None]


class Loopback(ExitStack):
    """This machine's own, for a command without a network namespace."""

    def __init__(self) -> None:
        super().__init__()
        self.ports: list[int] = []

    def offer(self, serve: Serve) -> int:
        """Returns the port at which the command finds it."""
        self.ports.append(self._listen_here(serve))
        return self.ports[-1]

    def share(self, port: int, serve: Serve) -> None:
        """Let the command reach a port of the user's loopback, through `serve` if need be."""
        self.ports.append(port)

    def reach(self, port: int) -> int:
        """The port at which the harness finds a server of the command's."""
        return port

    def _listen_here(self, serve: Serve) -> int:
        listener = socket.create_server((HOST, 0))
        self._accept(listener, serve)
        return int(listener.getsockname()[1])

    def _accept(self, listener: socket.socket, serve: Serve) -> None:
        def handle(connection: socket.socket) -> None:
            with suppress(OSError), connection:
                serve(connection)

        def accept() -> None:
            with suppress(OSError):
                while True:
                    _in_background(handle, listener.accept()[0])

        self.callback(_close, listener)
        _in_background(accept)


class OwnLoopback(Loopback):
    """That of one bubblewrap command. `walls` and `launcher` connect the command to it."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._services: dict[int, Serve] = {}
        self._bridge: socket.socket | None = None
        self._asking = threading.Lock()
        (folder := scratch / "bridge").mkdir()
        self.walls = Walls([Path(bridge.__file__)], swapped=[Swap(_INSIDE, folder, False)])
        self.launcher = [*PYTHON, bridge.__file__, str(_INSIDE / "socket")]

        listener, opened = socket.socket(socket.AF_UNIX), os.open(folder, os.O_RDONLY)
        listener.bind(f"/proc/self/fd/{opened}/socket")  # A socket's path has at most 107 bytes.
        os.close(opened)
        listener.listen()
        self.callback(_close, listener)
        _in_background(self._meet, listener)

    def offer(self, serve: Serve) -> int:
        port = _FIRST_PORT + len(self._services)
        self._services[port] = serve
        return port

    def share(self, port: int, serve: Serve) -> None:
        self._services[port] = serve

    def reach(self, port: int) -> int:
        def pass_inward(connection: socket.socket) -> None:
            with self._socket() as inner:
                inner.connect((HOST, port))
                splice(connection, inner)

        return self._listen_here(pass_inward)

    def _meet(self, listener: socket.socket) -> None:
        """Only the first to call is the bridge: it calls before the command starts."""
        with suppress(OSError):
            self._bridge = self.enter_context(listener.accept()[0])
            _close(listener)
            for port, serve in self._services.items():
                inner = self._socket()
                inner.bind((HOST, port))
                inner.listen(socket.SOMAXCONN)
                self._accept(inner, serve)
            self._bridge.sendall(bridge.START)

    def _socket(self) -> socket.socket:
        assert self._bridge
        with self._asking:
            self._bridge.sendall(bridge.WANT_SOCKET)
            descriptors = socket.recv_fds(self._bridge, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("The sandbox has ended.")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])


def splice(one: socket.socket, other: socket.socket) -> None:
    """Pass bytes both ways, until both sides have finished or either fails."""

    def pour(source: socket.socket, target: socket.socket) -> None:
        try:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
        except OSError:
            hang_up(source)
            hang_up(target)

    back = _in_background(pour, other, one)
    pour(one, other)
    back.join()


def hang_up(connection: socket.socket) -> None:
    """Wakes a thread that waits on it, which closing would not."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _close(listener: socket.socket) -> None:
    hang_up(listener)
    listener.close()


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
