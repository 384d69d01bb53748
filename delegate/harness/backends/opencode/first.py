"""The API of opencode 1."""

from __future__ import annotations

from collections.abc import Iterator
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
from delegate.harness.isolation.metering import retry_time

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Server

EVENTS = "/event"
_SIGNS_OF_LIFE = ("message.", "session.", "permission.", "question.")
_NOBODY_HERE = "Nobody is here to answer. Decide for yourself, or report `Status: blocked`."


class FirstDialect:
    def __init__(self, server: Server, model: str | None) -> None:
        self._server, self._model = server, model
        self._session, self._agent = "", ""
        self._fault: ProviderFault | None = None
        self._is_cut_short = self._awaits_reply = False
        self._replies: set[str] = set()
        self._told: set[str] = set()

    def open_session(self, earlier: str | None, title: str, is_reviewer: bool) -> str:
        if earlier and earlier == self._session:
            return earlier
        agents = {
            each["name"]: [
                Permission(*(rule[f] for f in Permission._fields)) for rule in each["permission"]
            ]
            for each in self._server.call("GET", "/agent")
        }
        self._agent = rules.working_agent(agents)
        if earlier and self._server.call("GET", f"/session/{earlier}", missing_ok=True):
            self._session = earlier
        else:
            own = rules.for_reviewer(agents[self._agent]) if is_reviewer else rules.AUTHOR
            body = {"title": title, "permission": [rule._asdict() for rule in own]}
            self._session = self._server.call("POST", "/session", body)["id"]
        return self._session

    def prompt(self, text: str) -> None:
        self._fault, self._awaits_reply = None, True
        body: dict[str, Any] = {"agent": self._agent, "parts": [{"type": "text", "text": text}]}
        if self._model:
            body["model"] = dict(
                zip(("providerID", "modelID"), self._model.split("/", 1), strict=True)
            )
        self._server.call("POST", f"/session/{self._session}/prompt_async", body)

    def abort(self) -> None:
        self._server.call("POST", f"/session/{self._session}/abort")

    def sessions(self) -> list[dict[str, Any]]:
        return list(self._server.call("GET", "/session"))

    def is_busy(self) -> bool:
        return self._session in self._server.call("GET", "/session/status")

    def translate(self, event: dict[str, Any]) -> list[Event]:
        kind, details = event.get("type", ""), event.get("properties") or {}
        is_ours = details.get("sessionID") == self._session
        match kind:
            case "message.updated" if details["info"]["role"] == "assistant":
                return [Alive(), *self._of_reply(details["info"])]
            case "message.part.updated" if details["part"]["messageID"] in self._replies:
                return [Alive(), *self._of_part(details["part"])]
            case "session.status" if (status := details["status"])["type"] == "retry":
                return [
                    Failing(
                        ProviderFault(
                            "outage", first_line(status.get("message")), status["next"] / 1000
                        )
                    )
                ]
            # While a reply is awaited, this is the echo of the turn before.
            case "session.idle" if is_ours and (self._fault or not self._awaits_reply):
                return [Ended(self._fault, self._is_cut_short)]
            case "session.error" if is_ours:
                return self._of_error(details.get("error") or {})
            case "permission.asked":
                # What the user's config denies is never asked, and so stays denied.
                self._server.call(
                    "POST", f"/permission/{details['id']}/reply", {"reply": "once"}, missing_ok=True
                )
                return [Noted(f"Allowed {details['permission']}: {' '.join(details['patterns'])}")]
            case "question.asked":
                answers = {"answers": [[_NOBODY_HERE]] * len(details["questions"])}
                self._server.call(
                    "POST", f"/question/{details['id']}/reply", answers, missing_ok=True
                )
        return [Alive()] if kind.startswith(_SIGNS_OF_LIFE) else []

    def _thread_of(self, record: dict[str, Any]) -> str:
        return MAIN if record["sessionID"] == self._session else str(record["sessionID"])

    def _is_news(self, key: str) -> bool:
        is_news = key not in self._told
        self._told.add(key)
        return is_news

    def _of_reply(self, reply: dict[str, Any]) -> Iterator[Event]:
        model, thread = f"{reply['providerID']}/{reply['modelID']}", self._thread_of(reply)
        if reply["id"] not in self._replies and "completed" not in reply["time"]:
            self._replies.add(reply["id"])
            if thread == MAIN:  # It has got past any error, as it does by compacting.
                self._fault, self._awaits_reply, self._is_cut_short = None, False, False
            yield Called(thread, model)
        self._is_cut_short |= thread == MAIN and reply.get("finish") == "length"
        if any(tokens := tokens_of(reply.get("tokens"))) and self._is_news(reply["id"]):
            yield Charged(model, tokens, reply.get("cost") or 0)

    def _of_part(self, part: dict[str, Any]) -> Iterator[Event]:
        key, thread = part["id"], self._thread_of(part)
        if part["type"] == "text" and "end" in part.get("time", {}) and self._is_news(key):
            yield Said(thread, part["text"])
        if part["type"] == "tool" and (state := part["state"])["status"] != "pending":
            if self._is_news(key):
                yield tool_began(key, thread, part["tool"], state.get("input") or {})
            if state["status"] != "running":
                yield ToolEnded(key, str(state.get("output") or state.get("error") or ""))

    def _of_error(self, error: dict[str, Any]) -> list[Event]:
        name, data = error.get("name", ""), error.get("data") or {}
        if name == "MessageAbortedError":
            self._is_cut_short = True  # As when someone attached presses Esc.
            return []
        message = first_line(data.get("message") or name)
        if name == "APIError" and data.get("statusCode", 0) >= 400:
            retry_at = retry_time((data.get("responseHeaders") or {}).get("retry-after"))
            fault = ProviderFault.of_status(data["statusCode"], message, retry_at)
        elif name == "ProviderAuthError" or self._awaits_reply:
            # Before any call to the model, it is about the request itself: an unknown model.
            fault = ProviderFault("refused", message)
        else:
            fault = ProviderFault("outage" if data.get("isRetryable") else "mishap", message)
        self._fault = self._fault or fault
        return [Ended(self._fault)]
