"""The protocol's client, whose event loop has a thread of its own."""

import asyncio
import logging
import queue
import socket
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import acp
from acp import schema

T = TypeVar("T")
_LONGEST_LINE_BYTES = 1 << 26
_READING = ("read", "search", "think")


class Client:
    """Passes on what the agent reports, and answers what it asks."""

    def __init__(self, loop: asyncio.AbstractEventLoop, only_reads: bool) -> None:
        self._loop, self._only_reads = loop, only_reads
        self.updates: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def submit(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    async def connect(self, stream: socket.socket) -> None:
        self._reader, writer = await asyncio.open_unix_connection(
            sock=stream, limit=_LONGEST_LINE_BYTES
        )
        self.agent = acp.connect_to_agent(self, writer, self._reader)  # type: ignore[arg-type]

    @property
    def is_closed(self) -> bool:
        return self._reader.at_eof() or self._reader.exception() is not None

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self.updates.put(update.model_dump(by_alias=True, exclude_none=True))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """What the user's settings deny is never asked. The sandbox bounds the rest."""
        wanted = "reject" if self._only_reads and tool_call.kind not in _READING else "allow"
        kinds = {option.kind: option.option_id for option in reversed(options)}
        chosen = kinds.get(f"{wanted}_once") or kinds.get(f"{wanted}_always")  # type: ignore[call-overload]
        if not chosen:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def ext_notification(self, method: str, params: dict[str, Any]) -> None:
        pass


@contextmanager
def connected(stream: socket.socket, only_reads: bool) -> Iterator[Client]:
    # The library logs a traceback for each line that is no message, and for a closed connection.
    logging.getLogger().addHandler(logging.NullHandler())
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    client = Client(loop, only_reads)
    try:
        client.submit(client.connect(stream.dup())).result()
        yield client
    finally:
        with suppress(OSError):
            stream.shutdown(socket.SHUT_RDWR)
        client.submit(_cancel_all()).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _cancel_all() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    if others:
        await asyncio.wait(others, timeout=2)
