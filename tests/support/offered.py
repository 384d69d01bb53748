"""A harness's service on this machine's loopback."""

import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def offered(service):
    """Gives the variables that point at it."""

    def serve(connection):
        with connection:
            service.serve(connection)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield dict(service.variables(listener.getsockname()[1]))
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
