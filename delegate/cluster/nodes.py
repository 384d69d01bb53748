"""The nodes of a cluster: which may work, how many tasks they hold, and why a task waits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from delegate.cluster.work import Needs
from delegate.runtime.output import counted


class RayNode(NamedTuple):
    id: str
    address: str
    cpus: int
    gpus: int

    @classmethod
    def from_ray(cls, entry: Mapping[str, Any]) -> Self:
        cpus, gpus = (int(entry["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        return cls(entry["NodeID"], entry["NodeManagerAddress"], cpus, gpus)

    def __str__(self) -> str:
        return f"{self.address} ({self.id[:8]})"


class Share(NamedTuple):
    """What one task holds of its node."""

    cpus: int
    gpus: int

    def fits(self, node: RayNode) -> int:
        by_cpus = node.cpus // self.cpus
        return min(by_cpus, node.gpus // self.gpus) if self.gpus else by_cpus

    def __str__(self) -> str:
        cpus = counted(self.cpus, "CPU")
        return f"{cpus} and {counted(self.gpus, 'GPU')}" if self.gpus else cpus


def share_for(needs: Needs, nodes: Iterable[RayNode]) -> Share:
    """A task that needs a whole node asks for the smallest, so that it fits on every node."""
    if needs.cores is not None:
        return Share(needs.cores, int(needs.gpu))
    lent = [node for node in nodes if node.cpus]
    return Share(min((n.cpus for n in lent), default=1), min((n.gpus for n in lent), default=0))


@dataclass
class RayNodes:
    share: Share
    alive: Sequence[RayNode]
    refused: set[str] = field(default_factory=set)

    @property
    def working(self) -> list[RayNode]:
        return [n for n in self.alive if self.share.fits(n) and n.id not in self.refused]

    @property
    def slots(self) -> int:
        return sum(map(self.share.fits, self.working))

    def why_waiting(self, running: int, waiting: int, free_cpus: float) -> str:
        cpus = sum(node.cpus for node in self.alive)
        others = round(cpus - free_cpus) - running * self.share.cpus
        if not self.slots:
            cause = f"no node has {self.share} to lend. Add one with `ray start`"
        elif running >= self.slots:
            cause = "every slot has one of ours"
        elif others > 0:
            cause = f"other jobs, or workers that are starting, hold {others} of {cpus} CPUs"
        else:
            cause = "Ray has yet to place them, or to notice that a node is gone"
        return f"Waiting for the cluster: {counted(waiting, 'task')}, as {cause}."
