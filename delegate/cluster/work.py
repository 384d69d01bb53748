"""What a stage hands to a pool: a way to start workers, and what a node needs to run them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

TaskT = TypeVar("TaskT", contravariant=True)
ResultT = TypeVar("ResultT", covariant=True)


class PoolWorker(Protocol[TaskT, ResultT]):
    """Takes one task at a time, and keeps between tasks whatever is slow to start."""

    def __call__(self, task: TaskT, /) -> ResultT:
        """The same result on any worker, and harmless if run twice: a lost task is run again."""

    def stop(self) -> None:
        """Abandon the task at hand, and take no other. It may be called from another thread."""


@dataclass(frozen=True)
class Needs:
    packages: Sequence[str] = ()
    """The packages, besides this one, whose code must be the same on every node."""
    facts: Callable[[], Mapping[str, str]] = dict
    """Called here and on every node, where it must give the same: a program's hash, say."""
    cores: int | None = 1
    """For each worker. None asks for a node's CPUs and GPUs, all of them."""
    gpu: bool = False
    """Whether each worker needs a GPU of its own."""
