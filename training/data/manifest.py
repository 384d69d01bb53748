"""A dataset's manifest: its shards, and where their positions came from."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from delegate.runtime.errors import FormatError
from delegate.runtime.store import Store
from delegate.runtime.stored import Format
from engine._native.data import MOST_LINES

KEY = "manifest.json"
KIND = "delegate-dataset"
FORMAT = Format(2, key="version")


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class ShardEntry(_Stored):
    path: str
    """From the manifest's folder. A merged dataset's shards lie outside it."""
    positions: int = Field(gt=0, lt=2**48)
    games: int
    results: int
    """How many of the positions have a result."""
    bytes: int
    sha256: str
    open: bool = False
    """Still being filled: it will be replaced by a longer one."""


class Origin(_Stored):
    """Everything that decides which games a job makes, and how they are labelled."""

    kind: str
    lines: int = Field(ge=1, le=MOST_LINES)
    scores: Literal["absolute", "relative"] = "absolute"
    """Relative scores rank the moves of one position, and do not say who is winning."""
    recipe: dict[str, JsonValue]


class Part(_Stored):
    """The work of one job."""

    origin: Origin
    cursor: int = 0
    """How much of the job's input is in the shards: games, groups of them, or rows."""
    seconds: float = 0
    shards: tuple[ShardEntry, ...] = ()
    made_by: dict[str, str] = Field(default_factory=dict)
    """Hashes of the code and the files that made it, which alone may add to it."""
    drawn_from: tuple[str, ...] = ()
    """Of a sample of another dataset: the sources of that one's games."""

    @property
    def positions(self) -> int:
        return sum(shard.positions for shard in self.shards)


class Manifest(_Stored):
    format: str = KIND
    version: int = FORMAT.version
    merged: bool = False
    parts: tuple[Part, ...] = Field(min_length=1)


def read_manifest(store: Store) -> Manifest | None:
    content = store.read(KEY)
    if content is None:
        return None
    name = store.name_of(KEY)
    try:
        fields = FORMAT.read(content, name)
        if fields["format"] != KIND:
            raise ValueError(f"its format is {fields['format']!r}")
        json.dumps(fields, allow_nan=False)  # Python reads NaN, which nothing here writes.
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise FormatError(
            f"{name} is damaged, or is not a dataset's manifest. Restore it, or name another one."
        ) from error


def write_manifest(store: Store, manifest: Manifest) -> None:
    store.write(KEY, manifest.model_dump_json(indent=1) + "\n")
