"""The forward pass of an ONNX graph, by onnxruntime.

The graph maps `planes` [B, 19, 8, 8] to `policy` [B, 4672] and `value` [B, 1].
"""

import os
from pathlib import Path

# onnxruntime reports to its makers unless this is set when it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import onnxruntime

from engine._native.networks import MOVES, PLANES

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
    model: onnx.ModelProto, optimised: Path | None = None, provider: object = "CPUExecutionProvider"
) -> onnxruntime.InferenceSession:
    """`optimised` names a file for the graph as onnxruntime will run it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = ERRORS_ONLY
    options.optimized_model_filepath = str(optimised or "")
    return onnxruntime.InferenceSession(model.SerializeToString(), options, [provider])
