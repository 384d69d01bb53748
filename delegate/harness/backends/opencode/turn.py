"""What opencode's events say about one turn of the agent. It touches no process or file."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from delegate.harness.state.transcript import LineKind

# opencode asks again at once, for ever, when a stream ends badly or a context stays too long.
MAX_IDLE_REPLIES = 8
# (calls in a row, how few distinct ones among them make a loop)
LOOPS = ((12, 1), (40, 3))
# A call that takes longer is waiting for something, and may rightly be repeated.
PATIENT_CALL_SECONDS = 10
# A subagent is the model at work, so it can stall. Its own tools are counted for it.
_SUBAGENT_TOOL = "task"
_PASSING_STATUSES = (408, 409, 425, 429)
_SIGNS_OF_LIFE = ("message.", "session.", "permission.", "question.")


@dataclass(frozen=True)
class Usage:
    tokens: int = 0
    cost: float = 0.0

    @classmethod
    def of(cls, records: Iterable[dict[str, Any]]) -> "Usage":
        """The total over messages, or over sessions."""
        tokens, cost = 0, 0.0
        for record in records:
            counts = record.get("tokens") or {}
            tokens += sum(counts.get(kind, 0) for kind in ("input", "output", "reasoning"))
            tokens += sum(counts.get("cache", {}).values())
            cost += record.get("cost") or 0
        return cls(tokens, cost)


@dataclass(frozen=True)
class ProviderError:
    message: str
    is_passing: bool

    @classmethod
    def of(cls, error: dict[str, Any]) -> "ProviderError":
        name, data = error.get("name", ""), error.get("data") or {}
        message = str(data.get("message") or name).split("\n    at ")[0][:2000]
        status = data.get("statusCode") or 0
        refused = 400 <= status < 500 and status not in _PASSING_STATUSES
        lasting = name == "ProviderAuthError" or (refused and name == "APIError")
        return cls(f"{message} (HTTP {status})" if status else message, not lasting)


class Turn:
    def __init__(self, session: str, now: float) -> None:
        self.session = session
        self.model: str | None = None
        """Known once the model has been called, which proves that the prompt arrived."""
        self.error: ProviderError | None = None
        self.retrying: str | None = None
        self.may_be_over = False
        self.usage = Usage()
        self.trails_off = False
        """Whether the last reply was empty, or ran out of output."""
        self._awaits_reply = True
        self._last_sign = now
        self._replies: dict[str, dict[str, Any]] = {}
        # By session: a dozen subagents that each begin alike are no loop.
        self._idle_replies: Counter[str] = Counter()
        self._calls: defaultdict[str, list[int]] = defaultdict(list)
        self._running: dict[str, float] = {}
        self._told: set[str] = set()

    def await_reply(self) -> None:
        """A prompt is on its way, so the turn is not over before the model is called again."""
        self._awaits_reply, self.may_be_over = True, False

    def silence(self, now: float) -> float:
        """For how long nothing has happened. A running tool is something happening."""
        return 0 if self._running else now - self._last_sign

    def runaway(self) -> str | None:
        if max(self._idle_replies.values(), default=0) > MAX_IDLE_REPLIES:
            return f"The model was called {MAX_IDLE_REPLIES} times and never finished a reply."
        for length, distinct in LOOPS:
            recent = (calls[-length:] for calls in self._calls.values())
            if any(len(calls) == length and len(set(calls)) <= distinct for calls in recent):
                return f"The same tool calls were repeated {length} times in a row."
        return None

    def see(self, event: dict[str, Any], now: float) -> list[tuple[LineKind, str]]:
        """Take in one event. Returns what it adds to the transcript."""
        kind, details = event.get("type", ""), event.get("properties") or {}
        if kind.startswith(_SIGNS_OF_LIFE):
            self._last_sign = now
        is_ours = details.get("sessionID", self.session) == self.session
        match kind:
            case "message.updated" if details["info"]["role"] == "assistant":
                self._see_reply(details["info"])
            case "message.part.updated":
                return list(self._see_part(details["part"], now))
            case "session.status" if details["status"]["type"] == "retry":
                self.retrying = details["status"].get("message")
                return [("harness", f"opencode will retry after: {self.retrying}")]
            case "session.idle" if is_ours:
                # Not for certain: an abort of the turn before can still be echoing.
                self.may_be_over = not self._awaits_reply or self.error is not None
            case "session.error" if is_ours and "sessionID" in details:
                error = details.get("error") or {}
                if error.get("name") == "MessageAbortedError":
                    self.trails_off = True  # As when someone attached presses Esc.
                else:
                    self.error, self.may_be_over = self.error or ProviderError.of(error), True
        return []

    def _see_reply(self, reply: dict[str, Any]) -> None:
        if reply["id"] not in self._replies:
            if "completed" in reply["time"]:
                return  # The last word on an aborted turn.
            self._idle_replies[reply["sessionID"]] += 1
            if reply["sessionID"] == self.session:
                self.model = f"{reply['providerID']}/{reply['modelID']}"
                self._awaits_reply, self.trails_off = False, True
                self.error = None  # opencode got past it, as it does by compacting.
        if reply.get("finish") == "length" and reply["sessionID"] == self.session:
            self.trails_off = True
        self._replies[reply["id"]] = {key: reply.get(key) for key in ("tokens", "cost")}
        self.usage = Usage.of(self._replies.values())

    def _see_part(self, part: dict[str, Any], now: float) -> Iterator[tuple[LineKind, str]]:
        key = part["id"]
        if part["messageID"] not in self._replies or key in self._told:
            return
        if part["type"] == "text" and "end" in part.get("time", {}):
            self._told.add(key)
            if part["text"].strip():
                self.trails_off &= part["sessionID"] != self.session
                yield "agent", part["text"].strip()
        elif part["type"] == "tool" and part["state"]["status"] != "pending":
            yield from self._see_tool(part, now)

    def _see_tool(self, part: dict[str, Any], now: float) -> Iterator[tuple[LineKind, str]]:
        key, tool, state = part["id"], part["tool"], part["state"]
        calls = self._calls[part["sessionID"]]
        self._idle_replies[part["sessionID"]], self.retrying = 0, None
        arguments = state.get("input") or {}
        if f"{key} began" not in self._told:
            self._told.add(f"{key} began")
            yield "tool", f"{tool} {_gist(arguments)}".strip()
        if state["status"] == "running":
            if tool != _SUBAGENT_TOOL:
                self._running.setdefault(key, now)
            return
        self._told.add(key)
        if now - self._running.pop(key, now) > PATIENT_CALL_SECONDS:
            calls.clear()
        else:
            calls.append(hash(json.dumps([tool, arguments], sort_keys=True)))
        if output := str(state.get("output") or state.get("error") or "").strip():
            yield "output", output


def _gist(arguments: dict[str, Any]) -> str:
    telling = ("command", "filePath", "pattern", "url", "description")
    return next((str(arguments[key]) for key in telling if key in arguments), "")
