"""A torch module's forward pass on a GPU: half precision, pinned buffers and CUDA graphs."""

import threading
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from delegate.runtime.errors import InputError
from engine._native.networks import MOVES, PLANES
from engine.search import Network
from training.networks.devices import explaining_failures

WARM_UP_PASSES = 3
STREAMS = 32
"""torch deals out so many for each device, and then the same ones again."""
TO_SAVE_MEMORY = "Lower --batch or --threads"

_CAPTURING = threading.Lock()
"""A capture synchronises the whole device, and in some versions of torch forbids any replay."""
_streams: WeakKeyDictionary[object, torch.cuda.Stream] = WeakKeyDictionary()


def in_half_precision(module: nn.Module, device: str) -> Network:
    gpu = torch.device(device)
    with explaining_failures("Choose a smaller network"):
        return partial(CudaForward, module.requires_grad_(False).half().to(gpu), gpu)


def graph_size(count: int, capacity: int) -> int:
    """A graph has one batch size, so `count` is rounded up: by at most 8 rows, or a sixteenth."""
    step = max(8, 1 << max(0, count.bit_length() - 5))
    return min(capacity, -(-count // step) * step)


def own_stream(owner: object) -> torch.cuda.Stream:
    """One that no other living owner has: a capture would take in another's work on it."""
    for _ in range(STREAMS):
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        if not any(stream == taken for taken in _streams.values()):
            _streams[owner] = stream
            return stream
    raise InputError(
        f"A GPU serves at most {STREAMS} threads, counting each side of a match. A few keep it "
        "busy: lower --threads or --search-threads."
    )


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    policy: Tensor
    value: Tensor


class CudaForward:
    """One search thread's buffers, stream and graphs. The weights are shared."""

    def __init__(self, module: nn.Module, device: torch.device, capacity: int) -> None:
        self._module, self._device = module, device
        with _CAPTURING, torch.cuda.device(device), explaining_failures(TO_SAVE_MEMORY):
            self._planes = torch.zeros(capacity, PLANES, 8, 8, pin_memory=True)
            self._policy = torch.zeros(capacity, MOVES, pin_memory=True)
            self._value = torch.zeros(capacity, pin_memory=True)
            self._input = torch.zeros_like(self._planes, device=device)
            self._stream = own_stream(self)
            # The graphs can share memory: each one's output is copied out before another runs.
            self._pool = torch.cuda.graph_pool_handle()
            self._stream.wait_stream(torch.cuda.current_stream())
            # All at once, so that no capture is charged to a clock or a timing. The largest comes
            # first, and the others fit into its memory.
            sizes = {graph_size(count, capacity) for count in range(1, capacity + 1)}
            self._graphs = {size: self._capture(size) for size in sorted(sizes, reverse=True)}
        self.planes = self._planes.numpy()
        self.policy = self._policy.numpy()
        self.value = self._value.numpy()

    def __call__(self, count: int) -> None:
        graph, policy, value = self._graphs[graph_size(count, len(self.planes))]
        # These calls only queue their work, so the lock is held for microseconds.
        with _CAPTURING, torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            self._input[:count].copy_(self._planes[:count], non_blocking=True)
            graph.replay()
            self._policy[:count].copy_(policy[:count], non_blocking=True)
            self._value[:count].copy_(value[:count], non_blocking=True)
        # Waits with the GIL released, while other threads work on their trees.
        self._stream.synchronize()

    @torch.no_grad()
    def _capture(self, size: int) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            for _ in range(WARM_UP_PASSES):
                self._module(self._input[:size].half())
        with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
            policy, value = self._module(self._input[:size].half())
        return _Graph(graph, policy, value)
