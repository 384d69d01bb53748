"""A running agent that speaks the protocol, as a `Backend`.

The protocol tells neither the cost of a call nor a provider's errors, so the route does.
"""

import queue
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import acp
from acp import schema

from delegate.harness.backends.acp.client import Client
from delegate.harness.backends.acp.updates import Updates
from delegate.harness.backends.events import (
    MAIN,
    Alive,
    Called,
    Charged,
    Ended,
    Event,
    Failing,
    ProviderFault,
    ToolBegan,
)
from delegate.harness.backends.protocol import Posting
from delegate.harness.config import Price
from delegate.harness.isolation.metering import BYTES_PER_TOKEN, Tokens, message_in
from delegate.harness.isolation.route import Traffic
from delegate.runtime.clock import Stopwatch
from delegate.runtime.errors import AgentError, SetupError

T = TypeVar("T")
ANSWER_SECONDS = 120
CANCEL_SECONDS = 5
# What an agent's own instructions and tools add to every request.
_OWN_TOKENS = 20_000
_NEEDS_LOGIN = -32000


class AcpAgent:
    def __init__(
        self,
        posting: Posting,
        client: Client,
        traffic: Traffic,
        extras: Mapping[str, Any] | None,
        last_words: Callable[[], str],
    ) -> None:
        """`extras` open a preset's session, and are None for a command of the user's.

        `last_words` gives the end of the agent's log.
        """
        self._posting, self._client, self._traffic = posting, client, traffic
        self._extras, self._last_words = extras, last_words
        self.is_usable = True
        self._session, self._model = "", posting.staff.model
        self._turn: Future[schema.PromptResponse] | None = None
        self._updates = Updates()
        self._fault: ProviderFault | None = None
        self._was_called = self._is_routed = False
        self._context = _OWN_TOKENS
        try:
            self._offer = self._call(client.agent.initialize(acp.PROTOCOL_VERSION))
        except (AgentError, acp.RequestError) as error:
            hint = "It sees only those files of yours that `readable` in delegate.toml lists."
            raise SetupError(f"{posting.staff.agent} would not start: {error}\n{hint}") from error

    def open_session(self, earlier: str | None) -> str:
        if earlier and earlier == self._session:
            return earlier
        try:
            opened: Any = self._reopened(earlier) if earlier else None
            self._session = str(earlier)
            if opened is None:
                opened = self._call(self._client.agent.new_session(**self._place))
                self._session = opened.session_id
            self._choose_model(opened.config_options or [])
        except acp.RequestError as error:
            raise SetupError(
                f"{self._posting.staff.agent} opens no session: {_said(error)}"
            ) from error
        return self._session

    def prompt(self, text: str) -> None:
        # Nowhere else is an unknown agent sure to look.
        if (
            self._extras is None
            and self._posting.orders
            and self._posting.log.run.conversation.used_model
        ):
            text = f"{self._posting.orders}\n\n{text}"
        while self._next_update(0.2 if self._turn is None else 0):  # Such as a session's replay.
            pass
        self._context += len(text) // BYTES_PER_TOKEN
        self._updates, self._fault, self._was_called = Updates(), None, False
        call = self._client.agent.prompt(session_id=self._session, prompt=[_block(text)])
        self._turn = self._client.submit(call)

    def steer(self, text: str) -> bool:
        """By an extension. A second prompt is refused by some agents, and cancels for others."""
        if not (self._offer.field_meta or {}).get("steering", {}).get("supported"):
            return False
        params = {
            "sessionId": self._session,
            "prompt": [{"type": "text", "text": text}],
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        }
        with suppress(acp.RequestError):
            answer = self._call(self._client.agent.ext_method("session/steering", params))
            return bool(answer.get("outcome") == "injected")
        return False

    def poll(self, seconds: float) -> list[Event]:
        assert self._turn
        is_over, events = self._turn.done(), list[Event]()
        while update := self._next_update(0 if events else seconds):
            self._context = max(self._context + len(str(update)) // 10, update.get("used", 0))
            events += self._updates.translate(update) or [Alive()]
        events = [*self._of_route(patience=1 if is_over else 0), *events]
        calls = sum(isinstance(each, ToolBegan) for each in events) + is_over
        if calls and not (self._is_routed or self._extras is not None):
            events += [*self._called(), *[self._guess()] * calls]
        if is_over:
            return [*events, *self._updates.words(), self._ended(self._turn)]
        if self._client.is_closed:
            raise self._crash()
        return events

    def cancel(self) -> list[Event]:
        assert self._turn
        self.is_usable = False  # Some agents leave their command running.
        self._client.submit(self._client.agent.cancel(self._session))
        wait([self._turn], CANCEL_SECONDS)
        return [*self._updates.words(), *self._of_route(patience=1)]

    def booked_cost(self) -> float:
        return 0

    def price_of(self, model: str) -> Price | None:
        return None

    @property
    def _place(self) -> dict[str, Any]:
        return {"cwd": str(self._posting.worktree), "mcp_servers": [], **(self._extras or {})}

    def _reopened(self, session: str) -> object | None:
        able, agent = self._offer.agent_capabilities, self._client.agent
        with suppress(acp.RequestError):
            if able and able.session_capabilities and able.session_capabilities.resume:
                return self._call(agent.resume_session(session_id=session, **self._place))
            if able and able.load_session:
                return self._call(agent.load_session(session_id=session, **self._place))
        return None

    def _choose_model(self, options: list[Any]) -> None:
        """A preset has its model from its settings."""
        option = next((each for each in options if each.category == "model"), None)
        if self._extras is None and self._model:
            if option is None:
                raise SetupError(
                    f"{self._posting.staff.agent} offers no choice of model. Name none."
                )
            self._call(self._client.agent.set_config_option(option.id, self._session, self._model))

    def _of_route(self, patience: float) -> Iterator[Event]:
        for call in self._traffic.take(patience):
            self._is_routed, self._fault = True, None
            if call.status == 200:
                self._model = self._model or call.model
                yield from [*self._called(), Charged.of(call)]
                continue
            self._fault = ProviderFault.of_status(call.status, call.error, call.retry_at)
            # An agent may get past other refusals by compacting. Some retry a bad key for ever.
            if self._fault.kind == "outage" or call.status == 401:
                yield Failing(self._fault)

    def _called(self) -> list[Event]:
        was_called, self._was_called = self._was_called, True
        return [] if was_called else [Called(MAIN, self._model or "default")]

    def _guess(self) -> Charged:
        """For a call that went around the route, and read the whole conversation."""
        model = f"acp/{self._model or 'default'}"
        return Charged(model, Tokens(self._context, 1000), is_estimate=True)

    def _ended(self, turn: Future[schema.PromptResponse]) -> Ended:
        try:
            return Ended(self._fault, turn.result().stop_reason != "end_turn")
        except acp.RequestError as error:
            if self._fault or 400 <= error.code < 600:
                return Ended(self._fault or ProviderFault.of_status(error.code, _said(error)))
            return Ended(
                ProviderFault("refused" if error.code == _NEEDS_LOGIN else "mishap", _said(error))
            )
        except (ConnectionError, ValueError) as error:
            raise self._crash() from error

    def _next_update(self, seconds: float) -> dict[str, Any] | None:
        with suppress(queue.Empty):
            return self._client.updates.get(timeout=seconds)
        return None

    def _call(self, call: Coroutine[Any, Any, T]) -> T:
        future, clock = self._client.submit(call), Stopwatch()
        while not wait([future], 0.1).done:
            if self._client.is_closed or clock.read() > ANSWER_SECONDS:
                raise self._crash()
        try:
            return future.result()
        except (ConnectionError, ValueError) as error:
            raise self._crash() from error

    def _crash(self) -> AgentError:
        time.sleep(0.2)  # For its last words to reach the log.
        said = f"{self._posting.staff.agent} crashed or stopped answering. {self._last_words()}"
        return AgentError(said.strip())


def _block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def _said(error: acp.RequestError) -> str:
    return f"{message_in(str(error))} {error.data or ''}".strip()[:2000]
