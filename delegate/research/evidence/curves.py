"""How a step's figures moved while it ran, read from a `*history.json` that it writes."""

import json
import math
import sys
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

HISTORY_SUFFIX = "history.json"
MAX_HISTORY_BYTES = 5_000_000
MOST_CURVES, MOST_POINTS = 12, 50

CurveValues = dict[str, list[float | None]]


class Curves(BaseModel):
    at: list[int]
    """The entries of the history that are kept, counted from 1. The trainer's are its epochs."""
    series: CurveValues


def series_in(history: bytes) -> CurveValues:
    """From a list of objects, or an object of lists."""
    try:
        columns = _columns(json.loads(history))
    except (ValueError, RecursionError):
        return {}  # Half written, or not ours to understand.
    found = {name: [*map(finite, each)] for name, each in columns.items() if not _only_counts(each)}
    return {name: each for name, each in found.items() if any(v is not None for v in each)}


def curves_in(history: bytes, metrics: Collection[str]) -> Curves | None:
    """Few enough for a record: those of the step's `metrics` if it has any, thinned and rounded."""
    found = {k: v for k, v in series_in(history).items() if k.isprintable() and len(k) <= 200}
    names = ([name for name in found if name in metrics] or list(found))[:MOST_CURVES]
    if (length := max((len(found[name]) for name in names), default=0)) < 2:
        return None
    at = [*range(1, length, math.ceil((length - 1) / (MOST_POINTS - 1))), length]

    def point(values: list[float | None], entry: int) -> float | None:
        value = values[entry - 1] if entry <= len(values) else None
        return None if value is None else float(f"{value:.5g}")

    return Curves(at=at, series={name: [point(found[name], n) for n in at] for name in names})


def finite(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) <= sys.float_info.max / 2 else None


def _columns(history: Any) -> dict[str, list[Any]]:
    if isinstance(history, dict):
        return {name: column for name, column in history.items() if isinstance(column, list)}
    rows = [row for row in history if isinstance(row, dict)] if isinstance(history, list) else []
    names = [*dict.fromkeys(name for row in rows for name in row)][:1000]
    return {name: [row.get(name) for row in rows] for name in names}


def _only_counts(column: list[Any]) -> bool:
    """As an epoch's number does, or a format's version."""
    return all(type(each) is int for each in column) and all(a <= b for a, b in pairwise(column))
