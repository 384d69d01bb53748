"""The processes that torchrun starts to train one network, or the only one.

Each takes a share of every batch. The leader, rank 0, keeps the clock and alone touches the run.
Every rank must make the same calls to this class, in the same order.
"""

import importlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed

from delegate.runtime.errors import InputError, SetupError, TrainingError
from training.networks.devices import require_device

_POLL_SECONDS = 0.05

T = TypeVar("T")


class DismissedError(Exception):
    """The leader failed. It reports the cause, so the other ranks end without a message."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    on_this_machine: int = 0
    """This process's number among those of its machine."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def device(self, name: str) -> torch.device:
        if self.count > 1 and name.startswith("cuda:"):
            raise InputError("Under torchrun each process takes its own GPU. Pass --device cuda.")
        own = self.count > 1 and name == "cuda"
        return require_device(f"cuda:{self.on_this_machine}" if own else name)

    def share(self, size: int) -> range:
        """This rank's rows of a batch. Only the leader is sure to have any."""
        return range(*(-(-size * rank // self.count) for rank in (self.rank, self.rank + 1)))

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the ranks, all in one exchange."""
        if self.count > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            with _reporting_lost_peers():
                distributed.all_reduce(flat)
            for tensor, total in zip(
                tensors, torch.split(flat, [x.numel() for x in tensors]), strict=True
            ):
                tensor.copy_(total.view(tensor.shape))

    def take_leaders(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by the leader's."""
        if self.count > 1:
            for tensor in tensors:
                leaders = tensor.contiguous()
                with _reporting_lost_peers():
                    distributed.broadcast(leaders, 0)
                tensor.copy_(leaders)

    def highest(self, *figures: float) -> list[float]:
        """Each figure's maximum over the ranks. It travels by the CPU, so no GPU is waited for."""
        if self.count == 1:
            return list(figures)
        tensor = torch.tensor(figures, dtype=torch.float64)
        with _reporting_lost_peers():
            distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return tensor.tolist()

    def by_leader(self, work: Callable[[], T]) -> T:
        """Have the leader do `work`, while the others wait for its result."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None]
        try:
            if self.leads:
                result = work()
                outcome = [(result,)]
        finally:
            with _reporting_lost_peers():
                distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if outcome[0] is None:
            raise DismissedError
        return result if self.leads else cast(T, outcome[0][0])


ALONE = Ranks()


@contextmanager
def launched(device: str) -> Iterator[Ranks]:
    """The ranks that torchrun's variables describe, joined for the length of the block."""
    if "RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield ALONE
        return
    # torch's optimizers import this, and it keeps hold of the group that exists by then. That
    # group's threads would outlive `destroy_process_group`, and may abort the process as it ends.
    importlib.import_module("torch.distributed.nn")
    try:
        ranks = Ranks(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
        own = ranks.device(device)
        if own.type == "cuda":
            torch.cuda.set_device(own)
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if own.type == "cuda" else "gloo",
            store=_fresh_board(ranks),
            rank=ranks.rank,
            world_size=ranks.count,
        )
    except (KeyError, ValueError, RuntimeError) as error:
        raise SetupError(
            f"RANK and WORLD_SIZE are set, but the other processes cannot be joined: {error}. "
            "Start the command with torchrun, or unset them."
        ) from error
    try:
        yield ranks
    except BaseException:
        # Destroying NCCL's group waits for the others, which may be waiting for this one.
        if own.type != "cuda":
            distributed.destroy_process_group()
        raise
    distributed.destroy_process_group()


def _fresh_board(ranks: Ranks) -> Any:
    """An empty key-value store in which the ranks exchange their addresses.

    After a restart, torchrun's store still holds the dead processes' addresses, so each start gets
    its own prefix. The leader numbers the starts: torchrun's count differs between machines.
    """
    board, _, _ = next(distributed.rendezvous("env://"))  # type: ignore[attr-defined]
    if ranks.leads:
        start, deadline = board.add("starts", 1), time.monotonic() + board.timeout.total_seconds()
        while board.add(f"joined/{start}", 0) < ranks.count - 1:
            if time.monotonic() > deadline:
                raise RuntimeError("not all have come in time")
            for rank in range(1, ranks.count):
                board.set(f"answer/{rank}/{board.add(f'asked/{rank}', 0)}", str(start))
            time.sleep(_POLL_SECONDS)
    else:
        question = board.add(f"asked/{ranks.rank}", 1)
        start = int(board.get(f"answer/{ranks.rank}/{question}"))
        board.add(f"joined/{start}", 1)
    return distributed.PrefixStore(f"start/{start}", board)  # type: ignore[attr-defined]


@contextmanager
def _reporting_lost_peers() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        if "NCCL" in str(error) and "remote" not in str(error):
            raise TrainingError(
                f"The GPUs could not exchange their gradients: {' '.join(str(error).split()):.400} "
                "The last checkpoint is intact. NCCL_DEBUG=WARN shows more."
            ) from error
        # Its first sentence, without the place in gloo's source.
        cause = re.split(r"\. |\n", re.sub(r"^\[.*?\] ", "", str(error)))[0]
        raise TrainingError(
            f"Another process of this run has ended ({cause:.200}). The last checkpoint is "
            "intact. Run the command again to go on."
        ) from error
