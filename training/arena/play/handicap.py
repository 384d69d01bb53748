"""Stockfish weakened by `UCI_Elo`: which settings it allows, and how deep each must search."""

from delegate.runtime.errors import InputError
from training.stockfish import Stockfish

LEAST_DEPTH = 8
DEPTH_PAST_CHOICE = 3
"""Stockfish picks its weakened move early, but stopping there costs it over 100 Elo: the later
iterations fill the hash table and history that its next moves use."""

_FLOOR_FROM_VERSION_16 = 1320


def depth_for(stockfish: Stockfish, uci_elo: int) -> int:
    """The fixed depth at which `uci_elo` plays. Refuses a value outside the engine's own range."""
    low, high = stockfish.range_of("UCI_Elo")
    if not low <= uci_elo <= high:
        raise InputError(
            f"{stockfish.name} ({stockfish.path}) takes UCI_Elo from {low} to {high}, "
            f"not {uci_elo}. Choose a value in that range."
        )
    return max(LEAST_DEPTH, choice_depth(uci_elo, low) + DEPTH_PAST_CHOICE)


def choice_depth(uci_elo: int, floor: int) -> int:
    """The iteration at which the move is picked, by the curve of the versions with this floor."""
    if floor == _FLOOR_FROM_VERSION_16:
        x = (uci_elo - 1320) / (3190 - 1320)
        level = min(((37.2473 * x - 40.8525) * x + 22.2943) * x - 0.311438, 19)
    else:
        level = min((max(uci_elo - 1346.6, 0) / 143.4) ** (1 / 0.806), 20)
    return 1 + int(max(level, 0))
