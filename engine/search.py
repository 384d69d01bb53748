"""Monte Carlo tree search.

player = Player(Evaluator.material(), SearchSettings(sims=800))
search = player.search()
search.begin(Game())
player.searcher().run([search])
search.choose()
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from engine._native.search import Evaluator, Line, Player, Search, Searcher

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["Evaluator", "Floats", "Forward", "Line", "Network", "Player", "Search", "Searcher"]

Floats: TypeAlias = "NDArray[np.float32]"

Forward: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Boards `[n, 19, 8, 8]` to logits `[n, 4672]` and values `[n]`, which last until the next call."""

Network: TypeAlias = Evaluator | Callable[[int], Forward]
"""A network in Rust, or a way to open a forward pass for one thread, given its largest batch."""
