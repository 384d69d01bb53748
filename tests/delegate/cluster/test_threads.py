import threading
from itertools import count, islice

import pytest

from delegate.cluster.pool import Needs, open_pool
from delegate.runtime.errors import InputError


class Doing:
    def __init__(self, work):
        self.work, self.stopped = work, threading.Event()

    def __call__(self, task):
        return self.work(self, task)

    def stop(self):
        self.stopped.set()


def test_results_come_in_the_tasks_order_from_workers_that_are_kept():
    overtaken, workers = threading.Event(), []

    def work(_, task):
        if task == 0:
            overtaken.wait()
        if task == 5:
            overtaken.set()
        return task * task

    def start():
        workers.append(Doing(work))
        return workers[-1]

    with open_pool(None, 2, Needs()) as pool:
        assert list(islice(pool.map(start, count()), 100)) == [n * n for n in range(100)]
    assert [worker.stopped.is_set() for worker in workers] == [True, True]


def test_a_tasks_error_comes_in_its_turn_and_abandons_the_rest():
    def work(worker, task):
        if task == 1:
            raise InputError("task 1 is wrong")
        if task > 1:
            worker.stopped.wait()
        return task

    with open_pool(None, 3, Needs()) as pool:
        results = pool.map(lambda: Doing(work), count())
        assert next(results) == 0
        with pytest.raises(InputError, match="task 1 is wrong"):
            next(results)
