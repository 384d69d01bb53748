"""The JSON object that a user's command prints last, as a study's step and a metric do."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from delegate.runtime.tails import read_tail

MAX_BYTES = 1_000_000
_MAX_TRIES = 1000
# A progress bar ends its line with a carriage return, and PowerShell starts with a byte order mark.
_OPENING = re.compile(r"(?:^|[\r\n])\ufeff?[ \t]*(?=\{)")


def end_of(path: Path) -> str:
    """The end of a command's output, long enough to hold the largest object allowed."""
    return read_tail(path, MAX_BYTES).text.rstrip()


def last_object(output: str) -> dict[str, Any] | None:
    """The object with which `output` ends. It starts a line, and may take several."""
    starts = [match.end() for match in _OPENING.finditer(output)]
    for start in reversed(starts[-_MAX_TRIES:]):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(output[start:]))
    return None
