"""What a `go` command asks for, and how much of the clock to spend on it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile

from delegate.runtime.errors import InputError
from engine.search import Search
from engine.settings import MOST_SIMS, SearchSettings

NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "depth", "nodes", "mate", "movetime")
MOVE = re.compile(r"[a-h][1-8][a-h][1-8][nbrq]?")

MOVES_LEFT = 25
"""The moves that a game is assumed to have left, unless `movestogo` is lower."""
MOST_OF_CLOCK = 0.5
SIMS_AT_DEPTH_ZERO = 16
"""A tree has no single depth, so each UCI depth stands for a doubling of the simulations."""
SIMS_FOR_MATE = 2_000_000


@dataclass(frozen=True)
class Go:
    sims: int | None = None
    seconds: float | None = None
    on_clock: bool = False
    """Whether time that is not used now can be used later."""
    only: tuple[str, ...] = ()
    infinite: bool = False
    ponder: bool = False


def parse_go(words: list[str], white: bool, overhead: int, usual: SearchSettings) -> Go:
    """The limits in the `words` after `go`. With none, they are the player's `usual` ones."""
    given, only = _numbers(words), _listed(words)
    if "infinite" in words:
        return Go(only=only, infinite=True)

    sims, milliseconds = [], []
    if "nodes" in given:
        sims.append(given["nodes"])
    if "depth" in given:
        sims.append(min(SIMS_AT_DEPTH_ZERO << min(given["depth"], 32), MOST_SIMS))
    if "movetime" in given:
        milliseconds.append(float(given["movetime"]))
    clock, increment = ("wtime", "winc") if white else ("btime", "binc")
    if clock in given:
        left = max(given[clock] - overhead, 0)
        milliseconds.append(share_of_clock(left, given.get(increment, 0), given.get("movestogo")))
    if not sims and not milliseconds:
        if "mate" in given:
            sims.append(SIMS_FOR_MATE)
        elif usual.movetime:
            milliseconds.append(usual.movetime)
        else:
            sims.append(usual.sims)
    return Go(
        sims=max(min(sims), 1) if sims else None,
        seconds=min(milliseconds) / 1000 if milliseconds else None,
        on_clock=clock in given and "movetime" not in given and not sims,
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


def share_of_clock(left: int, increment: int, moves_to_go: int | None) -> float:
    moves = min(moves_to_go or MOVES_LEFT, MOVES_LEFT)
    return min(left / moves + 0.75 * increment, MOST_OF_CLOCK * left)


def is_settled(go: Go, search: Search, elapsed: float) -> bool:
    """Whether to save the clock, because no move could overtake the best in the time left."""
    if not go.on_clock or not go.seconds or not search.simulations:
        return False
    best, *others = search.lines(2)
    to_come = search.simulations * (go.seconds - elapsed) / max(elapsed, 1e-6)
    return not others or best.visits - others[0].visits > to_come


def depth_of(sims: int) -> int:
    return max((sims // SIMS_AT_DEPTH_ZERO).bit_length() - 1, 1)


def perft_depth(words: list[str]) -> int:
    """The N of `go perft N`."""
    text = "".join(words[words.index("perft") + 1 :][:1])
    if not re.fullmatch(r"[0-9]{1,2}", text) or int(text) > 15:
        raise InputError("go perft needs a depth from 0 to 15.")
    return int(text)
