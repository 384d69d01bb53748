"""The only way out of a sandbox: an HTTP proxy to the hosts that are allowed."""

import base64
import http.client
import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from delegate.harness.isolation.hosts import Host, Sources, is_local_address
from delegate.harness.isolation.loopback import HOST, Loopback, splice
from delegate.runtime.processes.services import Handler

CONNECT_SECONDS = 30
_HANDS_OUT_KEYS = re.compile(r"169\.254\..*|metadata(\.google\.internal)?|100\.100\.100\.200")
_OWN_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"


def refusal(address: str) -> str:
    return f'The sandbox refused {address}. `network = ["{address}"]` in delegate.toml allows it.'


@dataclass(frozen=True)
class Proxy:
    sources: Sources
    refused: Callable[[str], None]
    """Told each address that is refused."""

    def open_on(self, loopback: Loopback) -> dict[str, str]:
        """Returns the variables that send a command's connections here."""
        chosen = [host for host in self.sources.chosen if host.is_local]
        for host in (host for host in self.sources.named if host.is_local and host.port):
            loopback.share(host.port or 80, self._handler(only=host).serve)
        for host in chosen:
            for port in [host.port] if host.port else [80, 443]:
                loopback.share(port, partial(_pass_to, host.name, port))
        address = f"http://{HOST}:{loopback.offer(self._handler().serve)}"
        variables = {"http_proxy": address, "https_proxy": address, "no_proxy": _OWN_LOOPBACK}
        java = " ".join(
            f"-D{scheme}.proxyHost={HOST} -D{scheme}.proxyPort={urlsplit(address).port}"
            for scheme in ("http", "https")
        )
        variables |= {name.upper(): value for name, value in variables.items()}
        return variables | {"NODE_USE_ENV_PROXY": "1", "MAVEN_OPTS": java, "GRADLE_OPTS": java}

    def connect(self, name: str, port: int) -> socket.socket:
        """Raises `PermissionError` if it is not allowed."""
        name = name.lower().rstrip(".")
        if any(host.covers(name, port) and "*" not in host.name for host in self.sources.chosen):
            return dial(name, port)
        if any(host.covers(name, port) for host in [*self.sources.chosen, *self.sources.named]):
            if _users_proxy(name) and not Host(name).is_local:
                return dial(name, port)
            # Looked up once, so that the answer cannot change between the check and its use.
            found = [str(e[4][0]) for e in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)]
            if not any(map(is_local_address, found)):
                return _first_to_answer(found, port)
        if _HANDS_OUT_KEYS.fullmatch(name):  # Ray and S3 clients ask in passing, and do without.
            raise PermissionError("The sandbox keeps a cloud's metadata service closed.")
        address = name if port in (80, 443) else f"{name}:{port}"
        self.refused(address)
        raise PermissionError(refusal(address))

    def _handler(self, only: Host | None = None) -> type[Handler]:
        """With `only`, it passes downloads from that service of the user's, and nothing else."""
        proxy = self

        class Proxying(Handler):
            rbufsize = 0  # What follows the headers is passed on from the socket itself.

            def do_CONNECT(self) -> None:
                if not only and (server := self._open(self.path, 443)):
                    with server:
                        self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                        splice(self.connection, server)

            def do_GET(self) -> None:
                if only and self.command not in ("GET", "HEAD"):
                    return self.send_error(403, refusal(f"{only.name}:{only.port}"))
                if (
                    server := dial(only.name, only.port or 80)
                    if only
                    else self._open(self.path, 80)
                ):
                    with server:
                        path = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
                        headers = dict(self.headers.items())
                        server.sendall(request_head(self.command, path or "/", headers))
                        if only:
                            self.connection.shutdown(socket.SHUT_RD)
                        splice(self.connection, server)
                return None

            do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

            def _open(self, address: str, usual_port: int) -> socket.socket | None:
                try:
                    host = Host.parse(address)
                    if not host.name.isascii() or not host.name.isprintable():
                        raise ValueError(address)
                    return proxy.connect(host.name, host.port or usual_port)
                except PermissionError as error:
                    self.send_error(403, str(error))
                except (OSError, ValueError) as error:
                    self.send_error(502, explain=str(error))
                return None

        return Proxying


def dial(name: str, port: int) -> socket.socket:
    """A connection from outside the sandbox, through the user's own proxy if they have one."""
    if Host(name).is_local or not (proxy := _users_proxy(name)):
        return _first_to_answer([name], port)
    via, login = urlsplit(proxy if "://" in proxy else f"http://{proxy}"), {}
    if via.username:
        pair = unquote(f"{via.username}:{via.password or ''}").encode()
        login["Proxy-Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
    tunnel = http.client.HTTPConnection(via.hostname or "", via.port, timeout=CONNECT_SECONDS)
    tunnel.set_tunnel(name, port, login)
    tunnel.connect()
    connection: socket.socket = tunnel.sock
    connection.settimeout(None)
    return connection


def request_head(method: str, path: str, headers: Mapping[str, str]) -> bytes:
    """Asks for one answer only, so that each request passes through our checks."""
    ours = ("connection", "keep-alive", "proxy-connection", "proxy-authorization")
    lines = [f"{name}: {value}" for name, value in headers.items() if name.lower() not in ours]
    text = "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "Connection: close", "", ""])
    return text.encode("latin-1")


def _users_proxy(name: str) -> str | None:
    proxies = getproxies_environment()
    return None if proxy_bypass_environment(name, proxies) else proxies.get("https")


def _first_to_answer(addresses: list[str], port: int) -> socket.socket:
    try:
        connection = socket.create_connection((addresses[0], port), CONNECT_SECONDS)
    except OSError:
        if not addresses[1:]:
            raise
        return _first_to_answer(addresses[1:], port)
    connection.settimeout(None)
    return connection


def _pass_to(name: str, port: int, connection: socket.socket) -> None:
    with dial(name, port) as server:
        splice(connection, server)
