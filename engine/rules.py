"""Games of standard chess: legal moves and every ending."""

from engine._native.search import Game

__all__ = ["Game"]
