"""What the two versions of opencode's API have in common."""

import json
from typing import Any, Protocol

from delegate.harness.backends.events import Event, ToolBegan
from delegate.harness.isolation.metering import Tokens


class Dialect(Protocol):
    """One version's calls and events, for one session at a time."""

    def open_session(self, earlier: str | None, title: str, is_reviewer: bool) -> str: ...

    def prompt(self, text: str) -> None: ...

    def abort(self) -> None: ...

    def sessions(self) -> list[dict[str, Any]]:
        """The run's own, and those of its subagents and reviewers."""

    def is_busy(self) -> bool: ...

    def translate(self, event: dict[str, Any]) -> list[Event]:
        """It also answers what the event asks. An `Ended` counts once the session is idle."""


def tokens_of(counts: dict[str, Any] | None) -> Tokens:
    counts = counts or {}
    cache = counts.get("cache", {})
    return Tokens(
        counts.get("input", 0) + cache.get("write", 0),
        counts.get("output", 0) + counts.get("reasoning", 0),
        cache.get("read", 0),
    )


def tool_began(key: str, thread: str, tool: str, arguments: dict[str, Any]) -> ToolBegan:
    telling = ("command", "filePath", "pattern", "path", "url", "description")
    gist = next((str(arguments[each]) for each in telling if each in arguments), "")
    whole = json.dumps(arguments, sort_keys=True)
    return ToolBegan(key, thread, f"{tool} {gist}".strip(), whole, tool in ("task", "subagent"))


def first_line(message: object) -> str:
    """An error without its stack."""
    return str(message).split("\n    at ")[0][:2000]
