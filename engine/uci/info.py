"""A search's progress as `info` lines."""

import math

from engine.search import Line, Search
from engine.uci.go import depth_of

CENTIPAWNS_PER_LOGIT = 300
"""The scale on which networks are trained, and `material` counts."""
SUREST_VALUE = 0.9999


def info_lines(search: Search, count: int, seconds: float) -> list[str]:
    nodes = search.simulations
    rate = round(nodes / max(seconds, 1e-6))
    return [
        f"info depth {depth_of(nodes)} seldepth {len(line.moves)} multipv {place} "
        f"score {score(line)} nodes {nodes} nps {rate} time {round(seconds * 1000)} "
        f"pv {' '.join(line.moves)}"
        for place, line in enumerate(search.lines(count), 1)
    ]


def score(line: Line) -> str:
    if line.mate is not None:
        return f"mate {line.mate}"
    logit = 2 * math.atanh(min(max(line.value, -SUREST_VALUE), SUREST_VALUE))
    return f"cp {round(CENTIPAWNS_PER_LOGIT * logit)}"
