"""Telling the user what differs between stored settings and the current ones."""

from collections.abc import Callable, Mapping
from typing import Any

Show = Callable[[Any], str]


def changed_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """The keys whose values differ, in the mappings' order. A missing key counts as None."""
    return [key for key in {**before, **after} if before.get(key) != after.get(key)]


def change_line(name: str, was: object, now: object, show: Show = str) -> str:
    return f"{name}: was {show(was)}, now {show(now)}"


def change_lines(
    before: Mapping[str, Any], after: Mapping[str, Any], show: Show = str
) -> list[str]:
    """A line for each value that differs. One in a nested mapping is named `outer.inner`."""
    lines = []
    for key in changed_keys(before, after):
        was, now = before.get(key), after.get(key)
        if isinstance(was, Mapping) and isinstance(now, Mapping):
            lines += [f"{key}.{line}" for line in change_lines(was, now, show)]
        else:
            lines.append(change_line(key, was, now, show))
    return lines
