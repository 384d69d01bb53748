"""A search's progress as `info` lines."""

from engine.search import Line, Search


def info_lines(search: Search, count: int, seconds: float) -> list[str]:
    nodes = search.simulations
    rate = round(nodes / max(seconds, 1e-6))
    return [
        f"info depth {search.depth} seldepth {len(line.moves)} multipv {place} "
        f"score {score(line)} nodes {nodes} nps {rate} time {round(seconds * 1000)} "
        f"pv {' '.join(line.moves)}"
        for place, line in enumerate(search.lines(count), 1)
    ]


def score(line: Line) -> str:
    if line.mate is not None:
        return f"mate {line.mate}"
    return f"cp {line.centipawns}"
