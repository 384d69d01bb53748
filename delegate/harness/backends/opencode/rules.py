"""opencode's permissions for an author and for a reviewer. The last rule that matches decides."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from delegate.harness.state.repository import SHARED

_READING_TOOLS = ("read", "grep", "glob", "list")


class Permission(NamedTuple):
    permission: str
    pattern: str
    action: str


AUTHOR = [Permission("question", "*", "deny"), Permission("edit", f"{SHARED}/*", "deny")]


def for_reviewer(users: Sequence[Permission]) -> list[Permission]:
    """Only tools that read, and each no further than the user's own rules let it."""
    reading = [
        Permission(tool, rule.pattern, rule.action)
        for tool in _READING_TOOLS
        for rule in users
        if fnmatchcase(tool, rule.permission)
    ]
    return [Permission("*", "*", "deny"), *reading]


def working_agent(agents: Mapping[str, Sequence[Permission]]) -> str:
    """The user's default, which is listed first, unless that may not edit, as `plan` may not."""
    default = next(iter(agents))
    on_edits = [
        r.action for r in agents[default] if fnmatchcase("edit", r.permission) and r.pattern == "*"
    ]
    return "build" if on_edits[-1:] == ["deny"] and "build" in agents else default
