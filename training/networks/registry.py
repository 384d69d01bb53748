"""The families of networks: ours, and those under the entry point `delegate.networks`."""

from collections.abc import Iterator
from importlib.metadata import entry_points

from training.networks.architecture import Architecture
from training.networks.families.exported.family import Exported
from training.networks.families.resnet.family import Residual
from training.networks.families.sparse.family import Sparse, Twin

BUILT_IN: tuple[type[Architecture], ...] = (Sparse, Twin, Residual, Exported)


def families() -> Iterator[type[Architecture]]:
    """Another package's family is imported only if the caller reads that far."""
    yield from BUILT_IN
    for entry in entry_points(group="delegate.networks"):
        yield entry.load()


def architecture_named(name: str) -> Architecture:
    """Raises ValueError, which a setting reports under its own key."""
    for family in families():
        if architecture := family.named(name):
            return architecture
    forms = "; or ".join(family.forms for family in families())
    raise ValueError(f"{name!r:.60} is not a network. Name {forms}.")
