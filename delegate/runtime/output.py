"""Results go to standard output and notes to standard error, without escape sequences."""

import json
import re
import sys
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` without escape sequences, and with other control characters made visible."""
    return _CONTROL.sub("\ufffd", _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def show(text: str) -> None:
    """Print a result."""
    print(plain(text), flush=True)


def show_json(value: object) -> None:
    """Print a result as strict JSON: an infinity or a NaN is the caller's to replace."""
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def note(text: str) -> None:
    """Tell the person at the terminal something that is not the result."""
    print(plain(text), file=sys.stderr, flush=True)


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """`42s`, `3m07s` or `2h05m`."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def dollars(amount: float, is_estimate: bool) -> str:
    return f"{'~' if is_estimate else ''}${amount:,.2f}"


def size(count: float) -> str:
    """A number of bytes, in decimal units."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def table(rows: list[list[str]]) -> str:
    """Rows of cells as left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
