"""A search's progress as `info` lines, with Stockfish's fields in Stockfish's order."""

import math

from engine.search import Line, Search
from engine.uci.options import UciSettings

EVEN_CHANCE_OF_WINNING, SPREAD = 115, 68
"""In centipawns: a logistic fit to the results of `default` against itself, on a fast clock."""


def info_lines(search: Search, uci: UciSettings, seconds: float, depth: int | None) -> list[str]:
    """A proven result holds at any depth, so it is reported at the `depth` that was asked for."""
    nodes, lines = search.simulations, search.lines(uci.multipv)
    # A move that has not been tried has no score of its own.
    lines[1:] = [line for line in lines[1:] if line.visits]
    is_proven = search.done and all(line.certain for line in lines)
    reached = max(depth or 0, search.depth) if is_proven else search.depth
    progress = (
        f"nodes {nodes} nps {round(nodes / max(seconds, 1e-6))} "
        f"hashfull {min(int(1000 * search.fullness), 1000)} tbhits 0 time {round(seconds * 1000)}"
    )
    return [
        f"info depth {reached} seldepth {len(line.moves)} multipv {place} "
        f"score {score(line, uci.show_wdl)} {progress} pv {' '.join(line.moves)}"
        for place, line in enumerate(lines, 1)
    ]


def score(line: Line, show_wdl: bool) -> str:
    text = f"cp {line.centipawns}" if line.mate is None else f"mate {line.mate}"
    if not show_wdl:
        return text
    if line.certain:
        wins, losses = 1000 * (line.value > 0), 1000 * (line.value < 0)
    else:
        wins, losses = _wins_in_1000(line.centipawns), _wins_in_1000(-line.centipawns)
    return f"{text} wdl {wins} {1000 - wins - losses} {losses}"


def _wins_in_1000(centipawns: int) -> int:
    return round(1000 / (1 + math.exp((EVEN_CHANCE_OF_WINNING - centipawns) / SPREAD)))
