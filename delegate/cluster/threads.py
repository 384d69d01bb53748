"""Tasks on this machine's threads, for workers that spend their time outside Python."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from delegate.cluster.work import PoolWorker, ResultT, TaskT

TASKS_AHEAD = 8
"""For each worker, so that none idles behind a long task."""


@dataclass(frozen=True)
class ThreadPool:
    slots: int

    def map(
        self, start: Callable[[], PoolWorker[TaskT, ResultT]], tasks: Iterable[TaskT]
    ) -> Generator[ResultT]:
        workers: dict[int, PoolWorker[TaskT, ResultT]] = {}
        over = threading.Event()

        def perform(task: TaskT) -> ResultT:
            if (thread := threading.get_ident()) not in workers:
                workers[thread] = start()
            # A worker that was still starting at the end has not been told to stop.
            if over.is_set():
                raise CancelledError
            return workers[thread](task)

        executor, remaining = ThreadPoolExecutor(self.slots), iter(tasks)
        try:
            waiting: deque[Future[ResultT]] = deque()
            while True:
                ahead = islice(remaining, TASKS_AHEAD * self.slots - len(waiting))
                waiting.extend(executor.submit(perform, task) for task in ahead)
                if not waiting:
                    return
                yield waiting.popleft().result()
        finally:
            over.set()
            for worker in list(workers.values()):
                worker.stop()
            executor.shutdown(cancel_futures=True)
            workers.clear()
