"""A ResNet whose stem and blocks compute in 8-bit integers."""

import logging
import random
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from numpy.typing import NDArray

from delegate.runtime.errors import SetupError
from engine._native.networks import board_planes
from engine.rules import Game
from training.networks.architecture import Tensors
from training.networks.cpu import open_session
from training.networks.families.resnet.graph import HEAD_CONVOLUTIONS, onnx_model

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CALIBRATION_GAMES = 16
CALIBRATION_PLIES = (0, 5, 12, 21, 32, 51, 80, 121)


def int8_session(blocks: int, weights: Tensors) -> "InferenceSession":
    with tempfile.TemporaryDirectory() as folder:
        quantised, optimised = Path(folder, "int8.onnx"), Path(folder, "optimised.onnx")
        _quantise(onnx_model(blocks, weights), quantised)
        session = open_session(onnx.load(quantised), optimised)
        require_quantised(onnx.load(optimised), blocks)
    return session


def require_quantised(optimised: onnx.ModelProto, blocks: int) -> None:
    """A convolution that is left in floating point makes int8 slower than float32, unnoticed."""
    found = Counter(node.op_type for node in optimised.graph.node)["QLinearConv"]
    wanted = 1 + 2 * blocks
    if found < wanted:
        raise SetupError(
            f"onnxruntime {version('onnxruntime')} would run only {found} of the {wanted} "
            "convolutions of this ResNet in int8. Leave out --int8."
        )


def _quantise(model: onnx.ModelProto, target: Path) -> None:
    from onnxruntime import quantization

    # It gives advice on the root logger that does not apply to this graph.
    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(
            model,
            target,
            _Calibration(),
            # Integer operators by name, since fusing them from QDQ pairs fails on equal biases.
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Relu"],
            nodes_to_exclude=list(HEAD_CONVOLUTIONS),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # Seven-bit weights: without VNNI, the sum of two eight-bit products saturates.
            reduce_range=True,
        )
    finally:
        logging.disable(logging.NOTSET)


class _Calibration:
    """Positions from seeded random games, which set the range of each layer's activations."""

    def __init__(self) -> None:
        self._batches = map(_random_game, range(CALIBRATION_GAMES))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._batches, None)


def _random_game(seed: int) -> dict[str, NDArray[np.float32]]:
    game, choose, boards = Game(), random.Random(seed).choice, []
    for ply in range(max(CALIBRATION_PLIES) + 1):
        if ply in CALIBRATION_PLIES:
            boards.append(board_planes(game))
        if game.ending is None:
            game.play(choose(game.legal_moves()))
    return {"planes": np.stack(boards)}
