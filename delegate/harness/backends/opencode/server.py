"""The only code that speaks HTTP to opencode."""

import json
import queue
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from delegate.harness.backends.opencode.rules import Permission
from delegate.runtime.errors import OpencodeError, SetupError

Event = dict[str, Any]

# A living server sends a heartbeat every 10 s.
SILENCE_SECONDS = 120


@contextmanager
def connect(address: str, login: tuple[str, str], folder: Path) -> Iterator["Server"]:
    with httpx.Client(
        base_url=address,
        auth=login,
        # Without the directory, the routes for status answer as if all were idle.
        params={"directory": str(folder)},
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

    def create_session(self, title: str, rules: Sequence[Permission]) -> str:
        """Its `rules` outrank the user's."""
        body = {"title": title, "permission": [rule._asdict() for rule in rules]}
        return str(self._call("POST", "/session", body)["id"])

    def users_rules(self) -> list[Permission]:
        """Those of the default agent, which is listed first."""
        rules = self._call("GET", "/agent")[0]["permission"]
        return [Permission(*(rule[field] for field in Permission._fields)) for rule in rules]

    def providers(self) -> list[dict[str, Any]]:
        return list(self._call("GET", "/provider")["all"])

    def prompt(self, session: str, text: str, model: str | None) -> None:
        body: dict[str, Any] = {"parts": [{"type": "text", "text": text}]}
        if model:
            body["model"] = dict(zip(("providerID", "modelID"), model.split("/", 1), strict=True))
        self._call("POST", f"/session/{session}/prompt_async", body)

    def is_busy(self, session: str) -> bool:
        return session in self._call("GET", "/session/status")

    def abort(self, session: str) -> None:
        self._call("POST", f"/session/{session}/abort")

    def sessions(self) -> list[dict[str, Any]]:
        """The run's session and its subagents': the database holds no others."""
        return list(self._call("GET", "/session", limit=100_000))

    def allow(self, request: str) -> None:
        self._call("POST", f"/permission/{request}/reply", {"reply": "once"}, missing_ok=True)

    def answer(self, request: str, answers: list[str]) -> None:
        body = {"answers": [[answer] for answer in answers]}
        self._call("POST", f"/question/{request}/reply", body, missing_ok=True)

    @contextmanager
    def events(self) -> Iterator["queue.Queue[Event | OpencodeError]"]:
        """All that happens from now on, ending in an error if the server dies."""
        events: queue.Queue[Event | OpencodeError] = queue.Queue()
        with _translated(), self._http.stream("GET", "/event") as response:
            _require_success(response)
            reader = threading.Thread(target=_read_events, args=(response, events), daemon=True)
            reader.start()
            try:
                if isinstance(greeting := events.get(), OpencodeError):
                    raise greeting
                yield events
            finally:
                with suppress(OSError):  # Wakes the reader, which closing alone would not.
                    stream = response.extensions["network_stream"]
                    stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
                reader.join()

    def _call(
        self, method: str, path: str, body: object = None, missing_ok: bool = False, **query: int
    ) -> Any:
        with _translated():
            params = self._http.params.merge(query)
            response = self._http.request(method, path, json=body, params=params)
            if missing_ok and response.status_code == httpx.codes.NOT_FOUND:
                return None
            _require_success(response)
            return response.json() if response.content else None


def _require_success(response: httpx.Response) -> None:
    if response.is_success:
        return
    said = response.read().decode(errors="replace")[:1000]
    if '"Config' in said:
        raise SetupError(f"opencode rejects its configuration: {said} Correct that file.")
    raise OpencodeError(
        f"opencode answered {response.url.path} with {response.status_code}: {said}"
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, json.JSONDecodeError) as error:
        raise OpencodeError(f"The opencode server stopped answering ({error}).") from error


def _read_events(response: httpx.Response, events: "queue.Queue[Event | OpencodeError]") -> None:
    # Split as bytes: text splitting also breaks at U+2028, which JSON leaves unescaped.
    pending = b""
    with suppress(httpx.HTTPError, httpx.StreamError, ValueError):
        for chunk in response.iter_bytes():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    events.put(json.loads(line.removeprefix(b"data:")))
    events.put(OpencodeError("The opencode server crashed or stopped answering."))
