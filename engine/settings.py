"""Every constant of the search. Flags, UCI options and the Rust search all read these fields."""

from typing import Annotated

from pydantic import ConfigDict, Field

from delegate.runtime.settings import Formerly, Settings

MOST_SIMS = 10**9


class SearchSettings(Settings):
    model_config = ConfigDict(title="Search")

    sims: int = Field(800, ge=1, le=MOST_SIMS)
    """New simulations for each move."""
    movetime: int | None = Field(None, ge=1, le=86_400_000)
    """Milliseconds for each move, in place of a number of simulations."""

    cpuct: float = Field(0.85, ge=0, le=100)
    """The weight of the policy against values, which run from -1 to 1."""
    cpuct_growth: float = Field(0.5, ge=0, le=100)
    """What that weight gains for each unit of ln(1 + visits / cpuct_base)."""
    cpuct_base: float = Field(2000, ge=1, le=1e9)
    """The visits of a node at which its weight starts to grow."""
    fpu: float = Field(0.16, ge=-2, le=2)
    """How much worse than its position an untried move is taken to be, at most."""
    policy_temperature: float = Field(1.2, ge=0.01, le=100)
    """Divides the policy's logits: above 1, more moves are tried."""
    settle: Annotated[int, Formerly(0)] = Field(6, ge=0, le=30)
    """Sparse networks: plies of winning captures that are played out at a leaf. 0 plays none."""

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
    """ResNets: leaves that one game adds to a batch, kept apart by virtual loss."""
    batch: int = Field(512, ge=1, le=8192)
    """ResNets: the most positions in one forward pass."""
    cache: int = Field(100_000, ge=0, le=50_000_000)
    """ResNets: evaluations that each thread remembers, at about 170 bytes each."""
