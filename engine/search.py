"""Monte Carlo tree search: a `Player` makes a `Search` per game and a `Searcher` per thread."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from engine._native.search import Evaluator, Line, Player, Search, Searcher

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["Evaluator", "Forward", "Line", "Network", "Player", "Search", "Searcher"]


class Forward(Protocol):
    """A batched network, with one thread's buffers."""

    planes: "NDArray[np.float32]"
    """`[capacity, 19, 8, 8]`, which the search fills."""
    policy: "NDArray[np.float32]"
    """`[capacity, 4672]` logits."""
    value: "NDArray[np.float32]"
    """`[capacity]`, from -1 to 1 for the side to move."""

    def __call__(self, count: int) -> None:
        """Answer the first `count` rows. Other threads go on if this releases the GIL."""


Network: TypeAlias = Evaluator | Callable[[int], Forward]
"""A network in Rust, or a way to open a forward pass for one thread, given its capacity."""
