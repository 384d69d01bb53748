"""What training changes in its process for a while: signal handlers, and torch's global state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import torch

from delegate.runtime.errors import StoppedError
from delegate.runtime.output import note


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collects SIGTERM and Ctrl-C, so that the step in hand can end and be saved."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def stop(signals: list[int], saved: str) -> NoReturn:
    """Do what the deferred `signals` asked for, now that the checkpoint `saved` is safe."""
    message = f"Stopped, with {saved} saved. Run the command again to go on."
    if signal.SIGINT not in signals:
        raise StoppedError(message)
    note(message)
    raise KeyboardInterrupt


@contextmanager
def tuned_torch(threads: int | None) -> Iterator[None]:
    """With `threads` None, torch keeps its own choice, which is every core."""
    threads_before, benchmark_before = torch.get_num_threads(), torch.backends.cudnn.benchmark
    torch.set_num_threads(threads or threads_before)
    torch.backends.cudnn.benchmark = True
    # The moments of rarely seen rows decay into denormals, which many CPUs are very slow with.
    torch.set_flush_denormal(True)
    # glibc keeps freed memory up to the size of the largest block that it has seen freed. Without
    # this one, every step would return its tensors to the kernel and fault them in again.
    torch.empty(30 * 2**20, dtype=torch.uint8)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.backends.cudnn.benchmark = benchmark_before
        torch.set_num_threads(threads_before)
