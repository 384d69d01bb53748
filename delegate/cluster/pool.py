"""Where a stage's tasks run: on this machine's threads, or on a Ray cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Annotated, Protocol

import typer

from delegate.cluster.threads import ThreadPool
from delegate.cluster.work import Needs, PoolWorker, ResultT, TaskT

__all__ = ["ClusterFlag", "Needs", "Pool", "PoolWorker", "open_pool"]

ClusterFlag = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster: HOST:PORT, or auto."),
]


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def map(
        self, start: Callable[[], PoolWorker[TaskT, ResultT]], tasks: Iterable[TaskT]
    ) -> Generator[ResultT]:
        """Each task's result, in the tasks' order. Closing this abandons the rest.

        `tasks` is read a little ahead, and may be endless. `start` is called once for each slot.
        On a cluster all three are pickled, and the worker may share no disk with its caller.
        """


@contextmanager
def open_pool(cluster: str | None, workers: int, needs: Needs) -> Iterator[Pool]:
    """The nodes of `cluster`, once they are seen to meet `needs`, or else `workers` threads."""
    pool: Pool = ThreadPool(workers)
    if cluster is not None:
        from delegate.cluster.connection import connect

        connection = connect(cluster)
        from delegate.cluster.ray_pool import RayPool

        pool = RayPool(connection, needs)
    with ExitStack() as maps:
        yield _Scoped(pool, maps)


class _Scoped:
    """A pool whose tasks end with its block."""

    def __init__(self, pool: Pool, maps: ExitStack) -> None:
        self._pool, self._maps = pool, maps

    @property
    def slots(self) -> int:
        return self._pool.slots

    def map(
        self, start: Callable[[], PoolWorker[TaskT, ResultT]], tasks: Iterable[TaskT]
    ) -> Generator[ResultT]:
        return self._maps.enter_context(closing(self._pool.map(start, tasks)))
