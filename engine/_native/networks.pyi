from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine._native.search import Evaluator, Game

_Floats: TypeAlias = NDArray[np.float32]
_Rows: TypeAlias = NDArray[np.int16]

PLANES: int
MOVES: int
INPUTS: int
PLACEMENTS: int
MOVE_ROWS: int
HEAD: int
BLOCK: int
TWIN_INPUTS: int
TWIN_MOVE_ROWS: int
TWIN_POLICY_WIDTH: int
THREAT_KINDS: int
PAWN_ROWS_A_SQUARE: int
PHASES: int

def board_planes(game: Game) -> _Floats: ...
def move_indices(game: Game) -> list[int]: ...
def sparse_inputs(game: Game) -> list[int]: ...
def move_rows(game: Game) -> list[list[int]]: ...
def sparse_evaluator(weights: dict[str, _Floats]) -> Evaluator: ...
def twin_evaluator(weights: dict[str, _Floats]) -> Evaluator: ...
def twin_rows(game: Game) -> tuple[list[list[int]], int, list[list[int]]]:
    """Its two views, its phase, and the rows of each legal move."""

def random_sparse(width: int, seed: int) -> Evaluator: ...
def policy_logits(evaluator: Evaluator, game: Game) -> list[float]: ...
def gather(table: _Floats, inputs: _Rows, sums: _Floats) -> None: ...
def scatter(sums: _Floats, inputs: _Rows, table: _Floats) -> None: ...
def project(sums: _Floats, phases: _Rows, weights: _Floats, out: _Floats) -> None: ...
def project_gradients(
    sums: _Floats,
    phases: _Rows,
    weights: _Floats,
    of_out: _Floats,
    of_sums: _Floats,
    of_weights: _Floats,
) -> None: ...
def move_logits(hidden: _Floats, table: _Floats, moves: _Rows, logits: _Floats) -> None: ...
def move_gradients(
    hidden: _Floats,
    table: _Floats,
    moves: _Rows,
    of_logits: _Floats,
    of_hidden: _Floats,
    of_table: _Floats,
) -> None: ...
