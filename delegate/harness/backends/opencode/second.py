"""The API of OpenCode 2."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from delegate.harness.backends.events import (
    MAIN,
    Alive,
    Called,
    Charged,
    Ended,
    Event,
    Failing,
    Noted,
    ProviderFault,
    Said,
    ToolEnded,
)
from delegate.harness.backends.opencode import rules
from delegate.harness.backends.opencode.dialect import first_line, tokens_of, tool_began
from delegate.harness.backends.opencode.rules import Permission
from delegate.runtime.errors import AgentError

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Server

EVENTS = "/api/event"
# Commands get two minutes unless the model asks for more, and no setting changes that.
PLUGIN = """export default {
  id: "delegate.long-commands",
  async setup(context) {
    await context.shell.hook("create.before", (command) => {
      if (command.timeout === 120000) command.timeout = 0
    })
  },
}
"""
_RULE = ("action", "resource", "effect")
_LOADING_SECONDS = 60


class SecondDialect:
    def __init__(self, server: Server, model: str | None) -> None:
        self._server, self._model = server, model
        self._session = ""
        self._is_cut_short = self._awaits_turn = self._was_called = False
        self._models: dict[str, str] = {}
        """By session."""
        self._tools: dict[str, str] = {}

    def open_session(self, earlier: str | None, title: str, is_reviewer: bool) -> str:
        if earlier and earlier == self._session:
            return earlier
        if earlier and self._server.call("GET", f"/api/session/{earlier}", missing_ok=True):
            self._session = earlier
        else:
            agents = self._agents()
            agent = rules.working_agent(agents)
            own = rules.for_reviewer(agents[agent]) if is_reviewer else rules.AUTHOR
            permissions = [dict(zip(_RULE, rule, strict=True)) for rule in own]
            body = {"title": title, "agent": agent, "permissions": permissions}
            self._session = self._server.call("POST", "/api/session", body)["data"]["id"]
        if self._model:
            provider, _, rest = self._model.partition("/")
            name, _, variant = rest.partition("#")
            model = {"providerID": provider, "id": name} | ({"variant": variant} if variant else {})
            self._post("model", {"model": model})
        return self._session

    def prompt(self, text: str) -> None:
        self._awaits_turn = True
        self._post("prompt", {"text": text, "delivery": "steer"})

    def abort(self) -> None:
        self._post("interrupt")

    def sessions(self) -> list[dict[str, Any]]:
        return list(self._server.call("GET", "/api/session")["data"])

    def is_busy(self) -> bool:
        return bool(self._server.call("GET", "/api/session/active")["data"])

    def translate(self, event: dict[str, Any]) -> list[Event]:
        kind, data = event.get("type", ""), event.get("data") or {}
        session = data.get("sessionID", "")
        thread = MAIN if session == self._session else session
        match kind.removeprefix("session."):
            case "inbox.delivered" if thread == MAIN:
                self._awaits_turn = False
            case "step.started":
                self._models[session] = f"{data['model']['providerID']}/{data['model']['id']}"
                self._was_called = True
                return [Called(thread, self._models[session])]
            case "step.ended" | "step.failed" | "compaction.ended" | "compaction.failed":
                if thread == MAIN:
                    self._is_cut_short = data.get("finish") == "length"
                if any(tokens := tokens_of(data.get("tokens"))):
                    return [Charged(self._models.get(session, ""), tokens, data.get("cost") or 0)]
            case "text.ended":
                return [Said(thread, data["text"])]
            case "tool.input.started":
                self._tools[data["id"]] = data["name"]
            case "tool.called":
                return [
                    tool_began(data["id"], thread, self._tools.pop(data["id"], ""), data["input"])
                ]
            case "tool.success":
                return [ToolEnded(data["id"], "".join(p.get("text", "") for p in data["content"]))]
            case "tool.failed":
                return [ToolEnded(data["id"], data["error"]["message"])]
            case "retry.scheduled":
                said = self._fault_of(data["error"]).message
                return [Failing(ProviderFault("outage", said, data["at"] / 1000))]
            case "execution.failed" if thread == MAIN:
                return [Ended(self._fault_of(data["error"]))]
            case "execution.succeeded" | "execution.interrupted" if (
                thread == MAIN and not self._awaits_turn
            ):
                return [Ended(None, self._is_cut_short or kind.endswith("interrupted"))]
            case "permission.asked":
                # What the user's config denies is never asked, and so stays denied.
                path = f"/api/session/{session}/permission/{data['id']}/reply"
                self._server.call("POST", path, {"decision": "once"}, missing_ok=True)
                return [Noted(f"Allowed {data['action']}: {' '.join(data['resources'])}")]
        return [Alive()] if kind.startswith("session.") else []

    def _fault_of(self, error: dict[str, Any]) -> ProviderFault:
        message, wait = first_line(error.get("message")), error.get("retryAfterMs")
        if error.get("status", 0) >= 400:
            return ProviderFault.of_status(
                error["status"], message, wait and time.time() + wait / 1000
            )
        # Before any call to the model, it is about the request itself: an unknown model.
        is_refusal = not self._was_called or error.get("type") == "provider.auth"
        return ProviderFault("refused" if is_refusal else "mishap", message)

    def _agents(self) -> dict[str, list[Permission]]:
        """The list is empty until the server has read its settings."""
        deadline = time.monotonic() + _LOADING_SECONDS
        while not (agents := self._server.call("GET", "/api/agent")["data"]):
            if time.monotonic() > deadline:
                raise AgentError("opencode lists no agents.")
            time.sleep(0.05)
        return {
            each["id"]: [Permission(*(rule[key] for key in _RULE)) for rule in each["permissions"]]
            for each in agents
        }

    def _post(self, action: str, body: object = None) -> None:
        self._server.call("POST", f"/api/session/{self._session}/{action}", body)
