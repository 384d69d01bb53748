"""A ResNet's forward pass on the CPU, by onnxruntime, in float32 or int8."""

import logging
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

# onnxruntime reports to its makers unless this is set when it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from delegate.runtime.errors import SetupError
from engine._native.networks import MOVES, PLANES, board_planes
from engine.rules import Game
from training.networks.architecture import Residual
from training.networks.checkpoint import Tensors
from training.networks.graph import HEAD_CONVOLUTIONS, onnx_model

CALIBRATION_GAMES = 16
CALIBRATION_PLIES = (0, 5, 12, 21, 32, 51, 80, 121)
ERRORS_ONLY = 3


class CpuForward:
    """One search thread's buffers. The session is shared, and computes on the calling thread."""

    def __init__(self, session: onnxruntime.InferenceSession, capacity: int) -> None:
        self.planes = np.zeros((capacity, PLANES, 8, 8), np.float32)
        self.policy = np.zeros((capacity, MOVES), np.float32)
        self.value = np.zeros(capacity, np.float32)
        self._session, self._binding = session, session.io_binding()

    def __call__(self, count: int) -> None:
        self._binding.bind_cpu_input("planes", self.planes[:count])
        for name, rows in (("policy", self.policy[:count]), ("value", self.value[:count, None])):
            self._binding.bind_output(name, "cpu", 0, np.float32, rows.shape, rows.ctypes.data)
        self._session.run_with_iobinding(self._binding)


def open_session(
    architecture: Residual, weights: Tensors, int8: bool
) -> onnxruntime.InferenceSession:
    model = onnx_model(architecture, weights)
    if not int8:
        return _session(model.SerializeToString())
    with tempfile.TemporaryDirectory() as folder:
        quantised, optimised = Path(folder, "int8.onnx"), Path(folder, "optimised.onnx")
        _quantise(model, quantised)
        session = _session(quantised.read_bytes(), optimised)
        require_quantised(onnx.load(optimised), architecture)
    return session


def require_quantised(optimised: onnx.ModelProto, architecture: Residual) -> None:
    """A convolution that is left in floating point makes int8 slower than float32, unnoticed."""
    found = Counter(node.op_type for node in optimised.graph.node)["QLinearConv"]
    wanted = 1 + 2 * architecture.blocks
    if found < wanted:
        raise SetupError(
            f"onnxruntime {onnxruntime.__version__} would run only {found} of the {wanted} "
            f"convolutions of {architecture.name} in int8. Leave out --int8."
        )


def _session(model: bytes, optimised: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = ERRORS_ONLY
    options.optimized_model_filepath = str(optimised or "")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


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
