"""Every constant of the search. Flags, UCI options and the Rust search all read these fields."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field

from delegate.runtime.settings import Formerly, Settings, marked

MOST_SIMS = 10**9


@dataclass(frozen=True)
class Tuned:
    """Marks a constant for `delegate tune`, with a change that should cost 5 to 10 Elo."""

    step: float
    on_a_clock: bool = False


class SparseOnly:
    """Marks a setting that only sparse networks use."""


class SearchSettings(Settings):
    model_config = ConfigDict(title="Search")

    sims: int = Field(800, ge=1, le=MOST_SIMS)
    """New simulations for each move."""
    movetime: int | None = Field(None, ge=1, le=86_400_000)
    """Milliseconds for each move, in place of a number of simulations."""

    cpuct: Annotated[float, Tuned(0.25)] = Field(0.7, ge=0, le=100)
    """The weight of the policy against values, which run from -1 to 1."""
    cpuct_growth: Annotated[float, Tuned(0.35)] = Field(0.32, ge=0, le=100)
    """What that weight gains for each unit of ln(1 + visits / cpuct_base)."""
    cpuct_base: float = Field(2000, ge=1, le=1e9)
    """The visits of a node at which its weight starts to grow."""
    fpu: Annotated[float, Tuned(0.06)] = Field(0.074, ge=-2, le=2)
    """How much worse than its position an untried move is taken to be, at most."""
    policy_temperature: Annotated[float, Tuned(0.2)] = Field(1.49, ge=0.01, le=100)
    """Divides the policy's logits: above 1, more moves are tried."""
    settle: Annotated[int, SparseOnly(), Formerly(0)] = Field(6, ge=0, le=30)
    """Sparse networks: plies of winning captures that are played out at a leaf. 0 plays none."""
    settle_margin: Annotated[float, SparseOnly(), Formerly(2.0)] = Field(0.1, ge=0, le=2)
    """Sparse networks: settling stops once the move to a leaf is seen to lose this much."""
    evasions: Annotated[int, SparseOnly(), Formerly(0)] = Field(2, ge=0, le=30)
    """Sparse networks: a leaf in check is valued by so many of its likeliest answers."""
    history: Annotated[float, SparseOnly(), Formerly(0.0)] = Field(14, ge=0, le=100)
    """Sparse networks: what a move's logit gains for each unit of value that it won elsewhere."""
    correction: Annotated[float, SparseOnly(), Formerly(0.0)] = Field(0.7, ge=0, le=2)
    """Sparse networks: the share of the error in similar positions that a leaf is corrected by."""
    burst: Annotated[float, SparseOnly(), Formerly(0.0), Tuned(0.08)] = Field(0.13, ge=0, le=1)
    """Sparse networks: a chosen move gets this share of its visits at once, to save descents."""
    transpositions: Annotated[bool, SparseOnly(), Formerly(False)] = True
    """Sparse networks: a position that was searched more by another way takes that value."""
    mop_up: Annotated[bool, SparseOnly(), Formerly(False)] = True
    """Sparse networks: against a bare king, value a position by how far that king is cornered."""
    search_threads: Annotated[int, Formerly(1)] = Field(1, ge=1, le=128)
    """Threads that search one game's tree. With several, a search cannot be repeated exactly."""

    moves_left: Annotated[float, Formerly(25.0), Tuned(4, True)] = Field(18, ge=2, le=200)
    """On a clock, a move usually gets one part in this many, and 3/4 of the increment."""
    time_for_doubt: Annotated[float, Formerly(0.0), Tuned(0.8, True)] = Field(2.5, ge=0, le=20)
    """How much that time grows as the best move's share of the visits falls."""
    time_for_trouble: Annotated[float, Formerly(0.0), Tuned(6, True)] = Field(10, ge=0, le=30)
    """How much it grows as the value falls below that of the move before."""

    noise: float = Field(0.0, ge=0, le=1)
    """The share of Dirichlet noise in the root's priors."""
    noise_alpha: float = Field(0.3, ge=0.001, le=100)
    """The noise's concentration: lower favours fewer moves."""
    temperature: float = Field(0.0, ge=0, le=100)
    """Draw the move by visits to the power of 1 / temperature. At 0, play the best."""
    temperature_plies: int = Field(30, ge=0, le=100_000)
    """The plies of a game for which the temperature holds."""

    reuse: bool = True
    """Keep the subtree of the moves that were played."""
    tree_mb: int = Field(256, ge=1, le=65_536)
    """Megabytes for one game's tree. A full tree forgets its least visited branches."""

    leaves: int = Field(1, ge=1, le=256)
    """ResNets: leaves that one game adds to a batch, kept apart by virtual loss. A lone
    game, as under UCI, takes 8 by default, or 32 on a GPU."""
    batch: int = Field(512, ge=1, le=8192)
    """ResNets: the most positions in one forward pass."""
    cache: int = Field(100_000, ge=0, le=50_000_000)
    """ResNets: evaluations that each thread remembers, at about 170 bytes each."""


def tuned_constants() -> dict[str, Tuned]:
    return marked(SearchSettings, Tuned)


def sparse_only() -> set[str]:
    return set(marked(SearchSettings, SparseOnly))
