from collections.abc import Sequence
from typing import Literal, final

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
