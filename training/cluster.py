"""What chess asks of a cluster's nodes, and how a network reaches one that shares no disk."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from delegate.cluster.pool import Needs, Pool, open_pool

if TYPE_CHECKING:
    from training.networks.checkpoint import Checkpoint
    from training.players import OwnPlayer, PlayerSettings

PACKAGES = ("training", "engine")


def chess_pool(
    cluster: str | None,
    workers: int,
    *,
    programs: Callable[[], Mapping[str, str]] = dict,
    cores: int = 1,
    gpu: bool = False,
) -> AbstractContextManager[Pool]:
    """`programs` identifies the outside engines, which must be the same on every node."""
    return open_pool(cluster, workers, Needs(PACKAGES, programs, cores, gpu))


@dataclass(frozen=True)
class PackedPlayer:
    """A player that can be pickled: its weights, and not the place that they were read from."""

    name: str
    settings: "PlayerSettings"
    checkpoint: "Checkpoint | None"

    @classmethod
    def of(cls, player: "OwnPlayer") -> Self:
        weights = player.loaded and replace(player.loaded, training={}, optimizer={})
        # A worker sees only its own GPU, so any cuda:N becomes cuda. Sparse networks get none.
        device = "cuda" if player.native.batched and player.settings.device != "cpu" else "cpu"
        return cls(player.name, player.settings, weights).on(device)

    def on(self, device: str) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"device": device}))

    def unpack(self) -> "OwnPlayer":
        from training.players import own_player

        return own_player(self.name, self.checkpoint, self.settings)
