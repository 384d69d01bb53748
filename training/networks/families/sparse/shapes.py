"""The tensors of a sparse network."""

from engine._native.networks import HEAD, INPUTS, MOVE_ROWS, PLACEMENTS
from training.networks.architecture import Shapes

POLICY_WIDTH = 32
STATES, PIECES, SQUARES = PLACEMENTS // (12 * 64), 12, 64
"""A placement is a piece on a square, in one of four states of attack and defence."""
TRAIT_ROWS = INPUTS - PLACEMENTS


def shapes(value_width: int) -> Shapes:
    inputs: Shapes = {}
    for layer, width in (("value_inputs", value_width), ("policy_inputs", POLICY_WIDTH)):
        inputs[f"{layer}.by_square"] = (1, PIECES, SQUARES, width)
        inputs[f"{layer}.by_state"] = (STATES, PIECES, 1, width)
        inputs[f"{layer}.difference"] = (STATES, PIECES, SQUARES, width)
        inputs[f"{layer}.traits"] = (TRAIT_ROWS, width)
        inputs[f"{layer}.bias"] = (width,)
    return inputs | {
        "skip": (value_width,),
        "head": (value_width, HEAD),
        "head_bias": (HEAD,),
        "output": (HEAD,),
        "move_table": (MOVE_ROWS, POLICY_WIDTH),
    }
