from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, final

from engine.search import Network
from engine.settings import SearchSettings

SIMS_AT_DEPTH_ZERO: int
QUICK_MATE: int
"""Every search finds a mate in so many moves at once."""

@final
class Game:
    """A starting position (by default the usual one) and the moves since, written as UCI."""

    def __new__(cls, fen: str | None = None, moves: Sequence[str] = ...) -> Game:
        """Raises `FenError` or `IllegalMoveError`."""
    def play(self, move: str, /) -> None:
        """Raises `IllegalMoveError`, and then leaves the game as it was."""
    @property
    def fen(self) -> str: ...
    @property
    def white_to_move(self) -> bool: ...
    @property
    def moves(self) -> list[str]: ...
    @property
    def ending(
        self,
    ) -> (
        Literal["checkmate", "stalemate", "insufficient_material", "fifty_moves", "repetition"]
        | None
    ): ...
    def legal_moves(self) -> list[str]: ...
    def perft(self, depth: int) -> int:
        """The number of move sequences of exactly `depth` plies."""

@final
class Evaluator:
    """A network that runs wholly in Rust, one position at a time."""

    @staticmethod
    def material() -> Evaluator:
        """Counts pieces, and tries captures and checks first."""
    @staticmethod
    def random() -> Evaluator:
        """Costs next to nothing, for timing the tree alone."""
    def value(self, game: Game) -> float:
        """The expected result for the side to move, from -1 to 1."""

@final
class Player:
    """A network with its search settings. Any number of threads may share one."""

    def __new__(cls, network: Network, settings: SearchSettings) -> Player: ...
    @property
    def batched(self) -> bool:
        """Whether it is quicker with many games at once."""
    def search(self, seed: int = 0) -> Search:
        """A search for one side of one game. The seed feeds only noise and temperature."""
    def searcher(self, games: int = 1) -> Searcher:
        """What one thread needs to advance up to `games` of this player's searches together."""

@final
class Search:
    """One game's tree, which is kept from move to move."""

    def begin(self, game: Game) -> None:
        """Start to think about `game`, within the player's own limits."""
    def begin_with(
        self,
        game: Game,
        *,
        sims: int | None = None,
        seconds: float | None = None,
        clock: tuple[timedelta, timedelta, int | None] | None = None,
        only: Sequence[str] = ...,
        lines: int = 1,
    ) -> None:
        """Start to think within these limits, or none, and about `only` these moves, or all.

        A `clock` is the time left, the increment and the moves to go. With several `lines`, so
        many of the best moves are searched alike.
        """
    @property
    def done(self) -> bool:
        """Whether a limit is reached or the result is certain."""
    @property
    def simulations(self) -> int:
        """Those run since the search began."""
    @property
    def depth(self) -> int:
        """How often the simulations have doubled since `SIMS_AT_DEPTH_ZERO`, and at least 1."""
    @property
    def tree_bytes(self) -> int: ...
    @property
    def fullness(self) -> float:
        """The share of its room that the tree takes up."""
    def lines(self, count: int = ...) -> list[Line]:
        """The root's moves, best first."""
    def choose(self) -> str | None:
        """The move to play, with temperature applied. `None` only where no move is legal."""

@final
class Line:
    @property
    def moves(self) -> list[str]:
        """A move of the root, and the play that is expected to follow."""
    @property
    def visits(self) -> int: ...
    @property
    def value(self) -> float:
        """The expected result for the side to move at the root, from -1 to 1."""
    @property
    def centipawns(self) -> int:
        """The value as UCI shows it."""
    @property
    def mate(self) -> int | None:
        """Moves until a proven mate, negative when being mated."""
    @property
    def certain(self) -> bool:
        """Whether it is a proven mate or draw."""

@final
class Searcher:
    """Runs searches on the calling thread, with the GIL released."""

    def step(self, searches: Sequence[Search]) -> None:
        """Advance each a little: by one forward pass for all, or some thousand simulations."""
    def run(self, searches: Sequence[Search]) -> None:
        """Step until all are done."""

@final
class Peer:
    """An outside engine, for timing. Of the `options`, it is given those that it has."""

    def __new__(cls, path: str, options: dict[str, str]) -> Peer: ...
    @property
    def name(self) -> str: ...
    def search(self, game: Game, nodes: int) -> tuple[int, float]:
        """The nodes that it reports for a fresh search, and the seconds from `go` to its move."""
