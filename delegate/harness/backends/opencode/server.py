"""The only code that speaks HTTP to opencode."""

import json
import queue
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from delegate.runtime.clock import Stopwatch
from delegate.runtime.errors import AgentError, SetupError

Raw = dict[str, Any]
"""An event as opencode sends it."""
# A living server sends a heartbeat every 15 s at most.
SILENCE_SECONDS = 120
_CRASHED = "The opencode server crashed or stopped answering."


@contextmanager
def connect(address: str, login: tuple[str, str], **params: str) -> Iterator["Server"]:
    """`params` go with every request."""
    with httpx.Client(
        base_url=address,
        auth=login,
        params=params,
        timeout=SILENCE_SECONDS,
        # A proxy must not see the password, and plain HTTP needs no certificates loaded.
        trust_env=False,
        verify=False,
        # The server closes idle connections, which would race with reusing them.
        limits=httpx.Limits(max_keepalive_connections=0),
    ) as http:
        yield Server(http)


class Server:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._events: queue.SimpleQueue[Raw | None] = queue.SimpleQueue()
        self._clock, self._heard = Stopwatch(), 0.0

    def call(self, method: str, path: str, body: object = None, missing_ok: bool = False) -> Any:
        with _translated():
            try:
                response = self._http.request(method, path, json=body)
            except httpx.TimeoutException:
                if method != "GET":
                    raise
                response = self._http.get(path)  # It may only be that this machine was paused.
            if missing_ok and response.status_code in (400, 404):
                return None
            _require_success(response)
            return response.json() if response.content else None

    @contextmanager
    def listening(self, path: str) -> Iterator[None]:
        """Within the block, `next_events` has all that happens."""
        # No socket's timeout, which a paused machine would run out.
        timeout = httpx.Timeout(SILENCE_SECONDS, read=None)
        with _translated(), self._http.stream("GET", path, timeout=timeout) as response:
            _require_success(response)
            reader = threading.Thread(target=self._read, args=(response,), daemon=True)
            reader.start()
            try:
                while not self.next_events(1):  # Its greeting.
                    pass
                yield
            finally:
                with suppress(OSError):  # Wakes the reader, which closing alone would not.
                    stream = response.extensions["network_stream"]
                    stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
                reader.join()

    def next_events(self, seconds: float) -> list[Raw]:
        found: list[Raw] = []
        with suppress(queue.Empty):
            while (event := self._events.get(timeout=0 if found else seconds)) is not None:
                found.append(event)
            self._events.put(None)
            if not found:
                raise AgentError(_CRASHED)
        now = self._clock.read()
        self._heard = now if found else self._heard
        if now - self._heard > SILENCE_SECONDS:
            raise AgentError(_CRASHED)
        return found

    def _read(self, response: httpx.Response) -> None:
        # Split as bytes: text splitting also breaks at U+2028, which JSON leaves unescaped.
        pending = b""
        with suppress(httpx.HTTPError, httpx.StreamError, ValueError):
            for chunk in response.iter_bytes():
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        self._events.put(json.loads(line.removeprefix(b"data:")))
                    elif line.startswith(b":"):
                        self._events.put({"type": "server.heartbeat"})
        self._events.put(None)


def _require_success(response: httpx.Response) -> None:
    if response.is_success:
        return
    said = response.read().decode(errors="replace")[:1000]
    if '"Config' in said:
        raise SetupError(f"opencode rejects its configuration: {said} Correct that file.")
    raise AgentError(f"opencode answered {response.url.path} with {response.status_code}: {said}")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, json.JSONDecodeError) as error:
        raise AgentError(f"The opencode server stopped answering ({error}).") from error
