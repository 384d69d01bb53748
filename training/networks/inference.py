"""A checkpoint made ready for the search. Only CUDA needs torch."""

import functools

import numpy as np

from delegate.runtime.errors import InputError
from engine._native.networks import sparse_evaluator
from engine.search import Network
from training.networks import parity
from training.networks.architecture import Sparse
from training.networks.checkpoint import Checkpoint, Tensors


def load(checkpoint: Checkpoint, device: str = "cpu", int8: bool = False) -> Network:
    """A sparse network's evaluator, or a maker of ResNet forward passes of a given capacity.

    A sparse network always plays on the CPU, in 16 bits, so that one set of flags can serve a
    match between the families. One that would not compute what was trained is refused.
    """
    if device != "cpu":
        from training.networks.modules import require_as_trained, require_device

        gpu = require_device(device)
    if isinstance(checkpoint.architecture, Sparse):
        return _checked(checkpoint, sparse_evaluator(_whole_tables(checkpoint.weights)))
    if device == "cpu":
        from training.networks.cpu import CpuForward, open_session

        session = functools.partial(open_session, checkpoint.architecture, checkpoint.weights)
        # Eight bits round too much to be compared, and come from the same graph.
        exact = _checked(checkpoint, functools.partial(CpuForward, session(int8=False)))
        return functools.partial(CpuForward, session(int8=True)) if int8 else exact
    if int8:
        raise InputError("int8 is for the CPU: a GPU runs in half precision. Leave out --int8.")
    from training.networks.cuda import CudaForward, half_module

    require_as_trained(checkpoint)
    return functools.partial(CudaForward, half_module(checkpoint, gpu), gpu)


def _checked(checkpoint: Checkpoint, network: Network) -> Network:
    if fens := parity.questions(checkpoint):
        parity.require_same(checkpoint, parity.by_engine(network, fens), "The engine")
    return network


def _whole_tables(weights: Tensors) -> Tensors:
    whole = dict(weights)
    for side in ("value", "policy"):
        difference, by_square, by_state, traits, whole[f"{side}_bias"] = (
            whole.pop(f"{side}_inputs.{part}")
            for part in ("difference", "by_square", "by_state", "traits", "bias")
        )
        placements = (difference + by_square + by_state).reshape(-1, traits.shape[1])
        whole[f"{side}_table"] = np.vstack([placements, traits])
    return whole
