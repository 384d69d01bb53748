"""A torch module's forward pass on a GPU: half precision, pinned buffers and CUDA graphs."""

import threading
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from engine._native.networks import MOVES, PLANES
from engine.search import Network

WARM_UP_PASSES = 3

_CAPTURING = threading.Lock()
"""A capture begins by synchronising the whole device, which would break another in progress."""


def in_half_precision(module: nn.Module, device: str) -> Network:
    gpu = torch.device(device)
    return partial(CudaForward, module.requires_grad_(False).half().to(gpu), gpu)


def graph_size(count: int, capacity: int) -> int:
    """A graph has one batch size, so `count` is rounded up: by at most 8 rows, or a sixteenth."""
    step = max(8, 1 << max(0, count.bit_length() - 5))
    return min(capacity, -(-count // step) * step)


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    policy: Tensor
    value: Tensor


class CudaForward:
    """One search thread's buffers, stream and graphs. The weights are shared."""

    def __init__(self, module: nn.Module, device: torch.device, capacity: int) -> None:
        self._module, self._device = module, device
        self._graphs: dict[int, _Graph] = {}
        with _CAPTURING, torch.cuda.device(device):
            self._planes = torch.zeros(capacity, PLANES, 8, 8, pin_memory=True)
            self._policy = torch.zeros(capacity, MOVES, pin_memory=True)
            self._value = torch.zeros(capacity, pin_memory=True)
            self._input = torch.zeros_like(self._planes, device=device)
            self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
            # The graphs can share memory: each one's output is copied out before another runs.
            self._pool = torch.cuda.graph_pool_handle()
            self._stream.wait_stream(torch.cuda.current_stream())
        self.planes = self._planes.numpy()
        self.policy = self._policy.numpy()
        self.value = self._value.numpy()

    def __call__(self, count: int) -> None:
        size = graph_size(count, len(self.planes))
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            if size not in self._graphs:
                self._graphs[size] = self._capture(size)
            graph, policy, value = self._graphs[size]
            self._input[:count].copy_(self._planes[:count], non_blocking=True)
            graph.replay()
            self._policy[:count].copy_(policy[:count], non_blocking=True)
            self._value[:count].copy_(value[:count], non_blocking=True)
        # Waits with the GIL released, while other threads work on their trees.
        self._stream.synchronize()

    def _capture(self, size: int) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        with _CAPTURING, torch.no_grad():
            for _ in range(WARM_UP_PASSES):
                self._module(self._input[:size].half())
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                policy, value = self._module(self._input[:size].half())
        return _Graph(graph, policy, value)
