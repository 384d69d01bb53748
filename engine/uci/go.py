"""What a `go` command asks for."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise, takewhile

from delegate.runtime.errors import InputError
from engine._native.search import QUICK_MATE, SIMS_AT_DEPTH_ZERO
from engine.settings import MOST_SIMS, SearchSettings

NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "depth", "nodes", "mate", "movetime")
MOVE = re.compile(r"[a-h][1-8][a-h][1-8][nbrq]?")

MILLISECOND = timedelta(milliseconds=1)
SIMS_FOR_MATE = 2_000_000


@dataclass(frozen=True)
class Go:
    sims: int | None = None
    seconds: float | None = None
    clock: tuple[timedelta, timedelta, int | None] | None = None
    """The mover's time, its increment and its moves to go."""
    depth: int | None = None
    only: tuple[str, ...] = ()
    infinite: bool = False
    ponder: bool = False


def parse_go(words: list[str], white: bool, overhead: int, usual: SearchSettings) -> Go:
    """The limits in the `words` after `go`. With none, they are the player's `usual` ones."""
    given, only = _numbers(words), _listed(words)
    if "infinite" in words:
        return Go(only=only, infinite=True)

    sims, milliseconds, clock = [], given.get("movetime"), None
    if "nodes" in given:
        sims.append(given["nodes"])
    if "depth" in given:
        sims.append(min(SIMS_AT_DEPTH_ZERO << min(given["depth"], 32), MOST_SIMS))
    time, increment = ("wtime", "winc") if white else ("btime", "binc")
    if time in given:
        left, added = max(given[time] - overhead, 0), given.get(increment, 0)
        clock = left * MILLISECOND, added * MILLISECOND, given.get("movestogo") or None
    if not sims and milliseconds is None and not clock:
        if given.get("mate", 0) > QUICK_MATE:
            sims.append(SIMS_FOR_MATE)
        elif usual.movetime:
            milliseconds = usual.movetime
        else:
            sims.append(usual.sims)
    return Go(
        sims=max(min(sims), 1) if sims else None,
        seconds=None if milliseconds is None else milliseconds / 1000,
        clock=clock,
        depth=given.get("depth"),
        only=only,
        ponder="ponder" in words,
    )


def left_out(words: list[str], legal: list[str]) -> list[str]:
    """Why some of the `words` after `go` will have no effect."""
    unread = [name for name in NUMBERS if name in words and name not in _numbers(words)]
    illegal = [move for move in dict.fromkeys(_listed(words)) if move not in legal]
    return [f"{name} needs a whole number" for name in unread] + [
        f"{move} is not a legal move" for move in illegal
    ]


def _numbers(words: list[str]) -> dict[str, int]:
    given = {}
    for name, text in pairwise(words):
        if name in NUMBERS:
            with suppress(ValueError):
                given[name] = min(max(int(text), 0), MOST_SIMS)
    return given


def _listed(words: list[str]) -> tuple[str, ...]:
    after = words[words.index("searchmoves") + 1 :] if "searchmoves" in words else []
    return tuple(takewhile(MOVE.fullmatch, after))


def perft_depth(words: list[str]) -> int:
    """The N of `go perft N`."""
    text = "".join(words[words.index("perft") + 1 :][:1])
    if not re.fullmatch(r"[0-9]{1,2}", text) or int(text) > 15:
        raise InputError("go perft needs a depth from 0 to 15.")
    return int(text)
