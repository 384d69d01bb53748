"""What one confined command sees of the file system."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple


class Swap(NamedTuple):
    """A folder of the sandbox's own, which stands in place of the user's."""

    path: Path
    source: Path
    writable: bool = True


@dataclass(frozen=True)
class Walls:
    """Nothing exists but what is listed. Where entries nest, the innermost decides."""

    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    """Empty and read-only, even inside something readable."""
    swapped: Sequence[Swap] = ()
    layered: Sequence[Swap] = ()
    """The user's files show through, and changes go to `source`."""

    def __add__(self, other: "Walls") -> "Walls":
        names = (field.name for field in fields(self))
        return Walls(*([*getattr(self, name), *getattr(other, name)] for name in names))


def gpus() -> list[Path]:
    patterns = ("nvidia*", "dri", "kfd", "dxg")
    return [path for pattern in patterns for path in Path("/dev").glob(pattern)]
