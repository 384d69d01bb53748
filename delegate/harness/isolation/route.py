"""The way to the model. Confined code holds stand-ins for keys, swapped on their way out."""

import base64
import json
import queue
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from urllib.parse import unquote, urlsplit

from delegate.harness.isolation.hosts import Host
from delegate.harness.isolation.loopback import HOST, hang_up
from delegate.harness.isolation.metering import Exchange, exchange_of
from delegate.harness.isolation.proxy import dial, request_head
from delegate.runtime.processes.services import Handler, Service

VARIABLE = "DELEGATE_MODEL_ROUTE"
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


class Upstream:
    """One provider's address, and all below it."""

    def __init__(self, address: str) -> None:
        self.address = urlsplit(address)
        self._keys: dict[str, str] = {}
        self._headers = set(KEY_HEADERS)

    def stand_in_for(self, key: str, header: str = "authorization") -> str:
        """It is swapped in that header and the usual ones only, as a server may echo others."""
        stand_in = f"stand-in-{secrets.token_hex(12)}"
        self._keys[stand_in] = key
        self._headers.add(header.lower())
        return stand_in

    def headers_for(self, given: Mapping[str, str]) -> dict[str, str]:
        headers = {name.lower(): value for name, value in given.items()}
        for name in self._headers & headers.keys():
            for stand_in, key in self._keys.items():
                headers[name] = headers[name].replace(stand_in, key)
        headers["accept-encoding"] = "identity"  # So that the answer can be counted and redacted.
        login, _, headers["host"] = self.address.netloc.rpartition("@")
        if login:
            headers["authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
        return headers

    def connect(self) -> socket.socket:
        name, is_secure = self.address.hostname or "", self.address.scheme == "https"
        connection = dial(name, self.address.port or (443 if is_secure else 80))
        if is_secure:
            return ssl.create_default_context().wrap_socket(connection, server_hostname=name)
        return connection

    def redacted(self, answer: bytes) -> bytes:
        """A provider may quote a key that it refuses."""
        for key in (key.encode() for key in self._keys.values() if len(key) >= 8):
            answer = answer.replace(key, b"#" * len(key))
        return answer


class Traffic:
    """The calls that cross one route, for whoever keeps the books."""

    def __init__(self) -> None:
        self._over: queue.SimpleQueue[Exchange] = queue.SimpleQueue()
        self._open: set[int] = set()

    @contextmanager
    def call(self) -> Iterator[Callable[[Exchange | None], None]]:
        self._open.add(threading.get_ident())
        try:
            yield lambda exchange: self._over.put(exchange) if exchange else None
        finally:
            self._open.remove(threading.get_ident())

    def take(self, patience: float = 0) -> list[Exchange]:
        """Those that have ended since the last time. Open ones get `patience` seconds to end."""
        deadline = time.monotonic() + patience
        while self._open and time.monotonic() < deadline:
            time.sleep(0.005)
        return [self._over.get() for _ in range(self._over.qsize())]


def model_route(upstreams: Mapping[str, Upstream], traffic: Traffic) -> Service:
    """Each is reached at `$DELEGATE_MODEL_ROUTE/NAME`."""
    token = secrets.token_hex(16)  # Without a sandbox, any user of this machine can connect.

    class Routing(Handler):
        def do_POST(self) -> None:
            _, given, name, rest = [*self.path.split("/", 3), "", "", ""][:4]
            path, _, query = rest.partition("?")
            if not secrets.compare_digest(given.encode(), token.encode()) or name not in upstreams:
                return self.send_error(404)
            if ".." in unquote(path) or "Transfer-Encoding" in self.headers:
                return self.send_error(400)
            upstream, size = upstreams[name], self.headers.get("Content-Length", "0")
            body = self.rfile.read(int(size) if size.isdecimal() else 0)
            query = "&".join(filter(None, [upstream.address.query, query]))
            target = f"{upstream.address.path.rstrip('/')}/{path}" + (f"?{query}" if query else "")
            headers = upstream.headers_for(dict(self.headers.items()))
            answer = bytearray()
            with traffic.call() as report:
                try:
                    request = request_head(self.command, target, headers) + body
                    _relay(upstream, name, request, self.connection, answer)
                finally:
                    is_local = Host(upstream.address.hostname or "").is_local
                    report(exchange_of(unquote(name), is_local, path, body, bytes(answer)))
                    hang_up(self.connection)
            return None

        do_GET = do_POST

    return Service(Routing.serve, lambda port: {VARIABLE: f"http://{HOST}:{port}/{token}"})


def _relay(
    upstream: Upstream, name: str, request: bytes, client: socket.socket, answer: bytearray
) -> None:
    """Send `request`, and pass on what comes back. `answer` gets a copy."""
    try:
        server = upstream.connect()
    except OSError as error:
        said = json.dumps({"error": {"message": f"Cannot connect to the provider {name}: {error}"}})
        answer += f"HTTP/1.1 502 Bad Gateway\r\nContent-Length: {len(said)}\r\n".encode()
        answer += f"Content-Type: application/json\r\nConnection: close\r\n\r\n{said}".encode()
        client.sendall(answer)
        return
    with server:
        server.sendall(request)
        _pass_answer(server, client, upstream, answer)


def _pass_answer(
    server: socket.socket, client: socket.socket, upstream: Upstream, copy: bytearray
) -> None:
    def end_with_client() -> None:
        """So that a model stops writing, and costing, when its turn is aborted."""
        with suppress(OSError):
            client.recv(1)
        with suppress(OSError):
            socket.socket.shutdown(server, socket.SHUT_RDWR)

    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=end_with_client, daemon=True).start()
    with server.makefile("rb") as answer:
        data = answer.readline()
        data += b"Connection: close\r\n" if data else b""
        while data:
            copy += (data := upstream.redacted(data))
            client.sendall(data)
            data = answer.read1()
