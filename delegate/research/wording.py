"""Small pieces of messages and reports."""

import difflib
import math
import re
from collections.abc import Iterable

from delegate.runtime.output import plain
from delegate.runtime.templates import listed


def suggestion(word: str, known: Iterable[str], plural: str) -> str:
    """The end of a message about a `word` that is none of the `known` ones."""
    choices = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(word.lower(), choices, 1, 0.7):
        return f"did you mean `{choices[close[0]]}`?"
    return f"the {plural} are {listed([*choices.values()])}." if choices else f"no {plural} exist."


def format_number(value: float, digits: int = 3) -> str:
    """So many significant digits, and all of those before the point."""
    if not value or not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    return f"{format_number(100 * share)}%"


def with_interval(estimate: float, low: float, high: float) -> str:
    """`12.5 [3.1, 21.9]`, with enough digits to tell the ends apart."""
    ratio = abs(estimate) / (high - low) if high > low else 0
    digits = 3 + min(int(math.log10(max(ratio, 1))), 6)
    texts = [format_number(each, digits) for each in (estimate, low, high)]
    return f"{texts[0]} [{texts[1]}, {texts[2]}]"


def inert(text: str) -> str:
    """Someone's text as one line of Markdown that is only text, even in a table."""
    line = " ".join(plain(text).split())
    return re.sub(r"[\\`*<|~$]|(?<=\])\(|(?<![^\W_])_|^[#>+-]", r"\\\g<0>", line)
