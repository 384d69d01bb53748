"""What the harness offers confined code on the sandbox's loopback, in place of keys."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any


@dataclass(frozen=True)
class Service:
    serve: Callable[[socket.socket], None]
    """Handles one connection to its end, in a thread of its own. The caller closes it."""
    variables: Callable[[int], Mapping[str, str]]
    """Given its port on 127.0.0.1, the variables that point confined code at it."""


class Handler(BaseHTTPRequestHandler):
    """An HTTP handler that needs no server, and logs nothing."""

    @classmethod
    def serve(cls, connection: socket.socket) -> None:
        cls(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass
