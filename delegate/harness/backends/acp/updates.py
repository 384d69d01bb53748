"""From the protocol's updates to our events."""

import json
from collections.abc import Iterator
from typing import Any

from delegate.harness.backends.events import MAIN, Alive, Event, Said, ToolBegan, ToolEnded

_OF_WORK = ("agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update", "plan")


class Updates:
    """Words arrive in pieces, and a tool's call is filled in by several updates."""

    def __init__(self) -> None:
        self._words: list[str] = []
        self._calls: dict[str, dict[str, Any]] = {}
        self._begun: set[str] = set()

    def translate(self, update: dict[str, Any]) -> list[Event]:
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk":
            self._words.append(update["content"].get("text", ""))
        elif kind in ("tool_call", "tool_call_update"):
            return [*self.words(), Alive(), *self._of_tool(update)]
        return [Alive()] if kind in _OF_WORK else []

    def words(self) -> list[Event]:
        """What has been said since the last time."""
        text, self._words = "".join(self._words), []
        return [Said(MAIN, text)] if text else []

    def _of_tool(self, update: dict[str, Any]) -> Iterator[Event]:
        key = update["toolCallId"]
        if update["sessionUpdate"] == "tool_call_update" and key not in self._calls:
            return
        call = self._calls[key] = self._calls.get(key, {}) | update
        delta = update.get("_meta", {}).get("terminal_output_delta", {}).get("data", "")
        call["printed"] = (call.get("printed", "") + delta)[-100_000:]
        is_over = call.get("status") in ("completed", "failed")
        # While its input is empty, the model is still writing the call.
        if key not in self._begun and (is_over or call.get("rawInput") != {}):
            self._begun.add(key)
            gist = f"{call.get('kind', 'tool')} {call.get('title', '')}"
            arguments = json.dumps([call.get("rawInput"), call.get("content")], sort_keys=True)
            yield ToolBegan(key, MAIN, gist, arguments, call.get("kind") == "think")
        if is_over:
            del self._calls[key]
            texts = (each.get("content", {}).get("text", "") for each in call.get("content", []))
            yield ToolEnded(key, call["printed"] or "".join(texts))
