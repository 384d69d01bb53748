"""`records.jsonl`: a line for each cell that was run, which holds the hash of the line before."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, JsonValue

from delegate.research.design.registration import DamageError
from delegate.research.evidence.curves import Curves
from delegate.runtime import hashing
from delegate.runtime.files import write_atomically
from delegate.runtime.stored import Format

FORMAT = Format(2)

_SEAL = re.compile(rb', "hash": "([0-9a-f]{64})"\}')
_SEAL_BYTES = len(', "hash": ""}') + 64


class SavedGames(BaseModel):
    path: str
    """From the study's folder."""
    sha256: str


class StepRecord(BaseModel):
    """What a step gave for one seed."""

    key: str
    """Its name in the store. Cells that share a step share this key."""
    metrics: dict[str, float]
    artifacts: dict[str, str]
    warnings: list[str]
    seconds: float | None
    """None if it continued the work of an earlier start, whose time is not known."""
    cpu_seconds: float | None
    settings: dict[str, JsonValue] = {}
    """What it ran with, where the registration holds a rule and no value."""
    games: SavedGames | None = None
    curves: Curves | None = None

    def value(self, metric: str) -> float | None:
        times = {"seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
        return self.metrics.get(metric, times.get(metric))


class Record(BaseModel):
    format: int = FORMAT.version
    registration: str
    run: int
    """1, and one more for each replication."""
    arm: str
    seed: int
    steps: dict[str, StepRecord]
    error: str | None
    code: str
    tools: dict[str, str]
    hardware: dict[str, str | int]
    finished: str
    previous: str | None = None
    hash: str = ""


def parse_records(content: bytes, source: str) -> Iterator[Record]:
    """Raises `DamageError` on reaching a line that was edited, or that is out of its place."""
    previous = None
    for number, line in enumerate(content.splitlines(), 1):
        record = _parse(line, f"{source}, line {number},")
        if record.previous != previous:
            raise DamageError(
                f"{source}, line {number}, does not follow the line before it: a record was "
                "dropped, moved or changed."
            )
        previous = record.hash
        yield record


def append_record(path: Path, record: Record) -> Record:
    """Add a record to the chain. The file is replaced whole, so no line is ever half written."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    previous = _parse(lines[-1], str(path)).hash if lines else None
    body = json.dumps(record.model_dump(exclude={"hash"}) | {"previous": previous}).encode()
    seal = hashing.of_bytes(body)
    lines.append(body[:-1] + f', "hash": "{seal}"}}'.encode())
    write_atomically(path, b"\n".join([*lines, b""]))
    return record.model_copy(update={"previous": previous, "hash": seal})


def _parse(line: bytes, source: str) -> Record:
    # The hash is of the line's own bytes, so no release has to serialise as an earlier one did.
    seal = _SEAL.fullmatch(line[-_SEAL_BYTES:])
    with suppress(ValueError):
        values = FORMAT.read(line, source)  # A newer format is refused by name, and is no damage.
        if seal and seal[1].decode() == hashing.of_bytes(line[:-_SEAL_BYTES] + b"}"):
            return Record.model_validate(values)
    raise DamageError(f"{source} was changed after it was written.")
