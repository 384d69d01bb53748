"""Rendering the files in `delegate/templates`. What is filled in is never itself a template."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


def fenced(text: str) -> str:
    """`text` as a Markdown code block that nothing in it can close."""
    fence = _backticks(text, 3)
    return f"{fence}\n{text}\n{fence}"


def code(text: str) -> str:
    """`text` as Markdown code within a line."""
    ticks, line = _backticks(text, 1), " ".join(text.strip().splitlines())
    return f"{ticks} {line} {ticks}" if "`" in line else f"{ticks}{line}{ticks}"


def listed(items: list[str], most: int = 20) -> str:
    """The first few of `items` as code, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(code, items[:most])) + more


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent.parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(fenced=fenced, code=code, listed=listed)
    return environment
