"""The tensors of sparse and twin networks."""

from engine._native.networks import (
    HEAD,
    INPUTS,
    MOVE_ROWS,
    PAWN_ROWS_A_SQUARE,
    PHASES,
    PLACEMENTS,
    THREAT_KINDS,
    TWIN_INPUTS,
    TWIN_MOVE_ROWS,
    TWIN_POLICY_WIDTH,
)
from training.networks.architecture import Shapes

POLICY_WIDTH = 32
STATES, PIECES, SQUARES = PLACEMENTS // (12 * 64), 12, 64
"""A placement is a piece on a square, in one of four states of attack and defence."""
TRAIT_ROWS = INPUTS - PLACEMENTS
THREATS, PAWNS = (THREAT_KINDS, SQUARES), (PAWN_ROWS_A_SQUARE, 48)
"""A twin's further inputs that are a kind of thing on a square."""
SITUATION_ROWS = TWIN_INPUTS - INPUTS - sum(kinds * squares for kinds, squares in (THREATS, PAWNS))


def sparse_shapes(width: int) -> Shapes:
    return {
        **_input_layer("value_inputs", width),
        **_input_layer("policy_inputs", POLICY_WIDTH),
        "skip": (width,),
        "head": (width, HEAD),
        "head_bias": (HEAD,),
        "output": (HEAD,),
        "move_table": (MOVE_ROWS, POLICY_WIDTH),
    }


def twin_shapes(width: int) -> Shapes:
    return {
        **_input_layer("value_inputs", width),
        **_on_squares("threats", *THREATS, width),
        **_on_squares("pawns", *PAWNS, width),
        **_input_layer("policy_inputs", TWIN_POLICY_WIDTH),
        "situation": (SITUATION_ROWS, width),
        "skip": (PHASES, 2 * width),
        "head": (PHASES, 2 * width, HEAD),
        "head_bias": (PHASES, HEAD),
        "output": (PHASES, HEAD),
        "move_table": (TWIN_MOVE_ROWS, TWIN_POLICY_WIDTH),
    }


def _input_layer(name: str, width: int) -> Shapes:
    return {
        f"{name}.by_square": (1, PIECES, SQUARES, width),
        f"{name}.by_state": (STATES, PIECES, 1, width),
        f"{name}.difference": (STATES, PIECES, SQUARES, width),
        f"{name}.traits": (TRAIT_ROWS, width),
        f"{name}.bias": (width,),
    }


def _on_squares(name: str, kinds: int, squares: int, width: int) -> Shapes:
    return {f"{name}.by_kind": (kinds, 1, width), f"{name}.difference": (kinds, squares, width)}
