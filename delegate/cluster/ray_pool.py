"""Tasks on a Ray cluster. Ray places them, and runs them again when a node or a process dies."""

import functools
import pickle
import secrets
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from delegate.cluster import parity
from delegate.cluster.bundles import BundleResult, next_size
from delegate.cluster.connection import Connection
from delegate.cluster.nodes import RayNode, RayNodes, share_for
from delegate.cluster.work import Needs, PoolWorker, ResultT, TaskT
from delegate.runtime import changes, hashing
from delegate.runtime.errors import ClusterError, SetupError
from delegate.runtime.output import counted, note

RETRIES = 8
"""Of a bundle whose process dies. A task that kills its process must not go round for ever."""
SENT_AHEAD = 2
"""Unfinished bundles for each slot, so that the next is at hand when one ends."""
KEPT_AHEAD = 64
"""Bundles for each slot, finished ones included, so that work goes on behind a lost one."""
SECONDS_BETWEEN_LOOKS = 1
SECONDS_OF_PATIENCE = 5

_code_of = functools.cache(parity.code_of)
"""Cached, since this process runs the code that it started with, even if the files change."""


@dataclass
class _Bundle:
    tasks: bytes
    count: int
    stream: Any = None
    """What `parity.admit` yields."""
    node: str | None = None
    """Where it was seen to start."""
    result: BundleResult | None = None


class RayPool:
    def __init__(self, connection: Connection, needs: Needs) -> None:
        self._address, self._is_bundled = connection.address, needs.cores is not None
        if needs.gpu and not connection.gpus():
            raise SetupError(
                f"--cluster {self._address} has no GPU, and nothing falls back to the CPU in "
                "silence. Add a node that has one, or leave out --device or --cluster."
            )
        profile = parity.DriverProfile(
            code={package: _code_of(package) for package in ("delegate", *needs.packages)},
            facts=dict(needs.facts()),
            find_facts=cloudpickle.dumps(needs.facts),
        )
        self._profile, nodes = _shared(profile), _alive()
        self._names = {node.id: str(node) for node in nodes}
        self._nodes = RayNodes(share_for(needs, nodes), nodes)
        self._looked = self._heard = time.monotonic()
        self._said = ""
        self._inspect(is_strict=not connection.is_working)
        if not connection.is_working:
            workers = counted(self._nodes.slots, "worker")
            machines = counted(len(self._nodes.working), "node")
            note(f"On the cluster at {self._address}: {workers} on {machines}.")
        connection.is_working = True

    @property
    def slots(self) -> int:
        return max(self._nodes.slots, 1)

    def map(
        self, start: Callable[[], PoolWorker[TaskT, ResultT]], tasks: Iterable[TaskT]
    ) -> Generator[ResultT]:
        shared, remaining, size = _shared(cloudpickle.dumps(start)), iter(tasks), 1
        bundles: deque[_Bundle] = deque()
        pending: list[_Bundle] = []
        self._heard = time.monotonic()
        try:
            while True:
                room = (
                    SENT_AHEAD * self.slots - len(pending),
                    KEPT_AHEAD * self.slots - len(bundles),
                )
                for _ in range(min(room)):
                    if some := list(islice(remaining, size)):
                        bundles.append(_Bundle(cloudpickle.dumps(some), len(some)))
                        pending.append(bundles[-1])
                        self._send(bundles[-1], shared)
                if not bundles:
                    return
                if first := bundles[0].result:
                    bundles.popleft()
                    yield from self._unpack(first)
                for bundle in self._await_answers(pending, hurry=first is not None):
                    self._read(bundle, shared)
                    if bundle.result and self._is_bundled:
                        size = next_size(bundle.count, bundle.result.seconds)
                pending = [bundle for bundle in pending if not bundle.result]
        finally:
            for bundle in pending:
                if bundle.stream is not None and ray.is_initialized():
                    ray.cancel(bundle.stream)

    def _inspect(self, is_strict: bool) -> None:
        """Compare every node with this machine. Later nodes are compared at their first task."""
        # A node's GPU is visible only to a task that asks for some of it.
        gpus = 0.001 if self._nodes.share.gpus else 0
        streams = [
            _admit(bool(gpus))
            .options(num_cpus=0, num_gpus=gpus, max_retries=0, scheduling_strategy=_on(node))
            .remote(self._profile, None, b"")
            for node in self._nodes.working
        ]
        for stream in streams:
            while not ray.wait([stream.completed()], timeout=2 * SECONDS_OF_PATIENCE)[0]:
                self._say("Waiting for the cluster: a node has yet to say what code it has.")
            try:
                answer = ray.get(list(stream)[-1])
            except RayError:
                continue  # The node is gone, or will be asked again with its first task.
            if isinstance(answer, tuple):
                self._refuse(answer, is_strict)

    def _send(self, bundle: _Bundle, start: tuple[str, Any]) -> None:
        share, refused = self._nodes.share, ",".join(sorted(self._nodes.refused))
        task = _admit(bool(share.gpus)).options(
            num_cpus=share.cpus,
            num_gpus=share.gpus,
            label_selector={"ray.io/node-id": f"!in({refused})"} if refused else None,
        )
        bundle.node, bundle.stream = None, task.remote(self._profile, start, bundle.tasks)

    def _await_answers(self, pending: Sequence[_Bundle], hurry: bool) -> list[_Bundle]:
        if time.monotonic() - self._looked > SECONDS_BETWEEN_LOOKS:
            self._refresh_nodes(pending)
        streams, seconds = [b.stream for b in pending], 0 if hurry else SECONDS_BETWEEN_LOOKS
        if not streams or not ray.wait(streams, timeout=seconds)[0]:
            return []
        ready = set(ray.wait(streams, num_returns=len(streams), timeout=0)[0])
        return [bundle for bundle in pending if bundle.stream in ready]

    def _read(self, bundle: _Bundle, start: tuple[str, Any]) -> None:
        try:
            answer = ray.get(next(bundle.stream))
        except RayTaskError:
            raise
        except RayError as error:
            raise ClusterError(
                f"The cluster at {self._address} could not finish a task: {error} What was "
                "finished before is kept, so the same command goes on from there."
            ) from error
        self._heard = time.monotonic()
        if isinstance(answer, str):
            bundle.node = answer
        elif isinstance(answer, tuple):
            self._refuse(answer, is_strict=False)
            self._send(bundle, start)
        else:
            bundle.result, bundle.stream = pickle.loads(answer), None

    def _unpack(self, result: BundleResult) -> Generator[Any]:
        for line in result.notes:
            note(f"Node {self._name(result.node)}: {line}")
        yield from result.results
        if error := result.error:
            error.args = (f"On node {self._name(result.node)}: {error}",)
            raise error

    def _refuse(self, answer: tuple[str, str], is_strict: bool) -> None:
        node, cause = answer
        if node in self._nodes.refused:
            return
        self._nodes.refused.add(node)
        refusal = f"Node {self._name(node)} is refused: {cause}"
        if is_strict or not self._nodes.working:
            raise SetupError(f"{refusal} Make it the same as this machine, or stop it.")
        note(f"warning: {refusal} The work goes on without it.")

    def _refresh_nodes(self, pending: Sequence[_Bundle]) -> None:
        before, self._nodes.alive = self._nodes.working, _alive()
        self._looked = time.monotonic()
        for node in set(before) - set(self._nodes.alive):
            note(f"Node {node} is gone. What it had not finished is run again.")
        waiting = sum(bundle.count for bundle in pending if bundle.node is None)
        if waiting and self._looked - self._heard > SECONDS_OF_PATIENCE:
            running = sum(bundle.node is not None for bundle in pending)
            free = ray.available_resources().get("CPU", 0)
            self._say(self._nodes.why_waiting(running, waiting, free))

    def _name(self, node: str) -> str:
        if node not in self._names:
            self._nodes.alive = _alive()
            self._names |= {each.id: str(each) for each in self._nodes.alive}
        return self._names.get(node, node[:8])

    def _say(self, text: str) -> None:
        if text != self._said:
            note(text)
        self._said = text


def send_parity_by_value() -> None:
    """Have pickles hold the code of the check, which a node may lack, and not only its name."""
    for module in (parity, changes, hashing):
        cloudpickle.register_pickle_by_value(module)


@functools.cache
def _admit(has_gpu: bool) -> Any:
    send_parity_by_value()
    # A process that has used one GPU cannot be given another, so it serves one task only.
    return ray.remote(max_retries=RETRIES, max_calls=int(has_gpu))(parity.admit)


def _shared(value: object) -> tuple[str, Any]:
    return secrets.token_hex(8), ray.put(value)


def _alive() -> list[RayNode]:
    return [RayNode.from_ray(entry) for entry in ray.nodes() if entry["Alive"]]


def _on(node: RayNode) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)
