"""The limits on a game that the Rust arena enforces."""

from datetime import timedelta
from typing import NamedTuple


class GameClock(NamedTuple):
    base: timedelta
    increment: timedelta
    """Added after each move."""
    moves: int | None
    """After every so many moves, `base` is added again."""
    margin: timedelta
    """How far the clock may be overdrawn before the game is lost."""


class MoveTime(NamedTuple):
    time: timedelta
    margin: timedelta
    """How much longer a move may take before the game is lost."""


TimeLimit = GameClock | MoveTime


class Adjudication(NamedTuple):
    """Scores are in centipawns. A count of 0 moves turns its rule off."""

    win_score: int
    win_moves: int
    """A side wins once both players have put it `win_score` ahead for this many moves each."""
    draw_score: int
    draw_moves: int
    """A game is drawn once both have scored it within `draw_score` for this many moves each, with
    no capture or pawn's move among them."""
    draw_after: int
    """The number of the move after which a game may be drawn."""
