"""What a worker is asked, and what it may answer. An answer is untrusted, so all is bounded."""

import json
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, JsonValue

from delegate.research.command import MAX_METRICS
from delegate.research.steps import Metric
from delegate.runtime.stored import Format

FORMAT = Format(1)
MAX_BYTES = 20_000_000
MAX_TEXT = 10_000

ShortText = Annotated[str, Field(max_length=200)]
LongText = Annotated[str, Field(max_length=MAX_TEXT)]
TextTable = Annotated[dict[LongText, LongText], Field(max_length=10_000)]
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$")]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
T = TypeVar("T")


def _fit_to_register(settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(json.dumps(settings, allow_nan=False, ensure_ascii=False).encode()) > 1_000_000:
        raise ValueError("they are too long")
    if reserved := settings.keys() & {"kind", "arms", "seed"}:
        raise ValueError(f"`{min(reserved)}` is no setting of a step")
    return settings


JsonValues = Annotated[dict[str, JsonValue], AfterValidator(_fit_to_register)]


class WorkerRequest(BaseModel):
    format: int = FORMAT.version
    task: Literal["resolve", "examine", "run"]
    items: list[dict[str, Any]]


class WorkerFault(BaseModel):
    blames: Literal["study", "machine", "store", "step"]
    message: LongText


class WorkerAnswer(BaseModel, Generic[T]):
    """An item for each that was asked, or else a fault."""

    items: list[T] = []
    fault: WorkerFault | None = None


class StepDescription(BaseModel):
    """A step, with its settings checked."""

    settings: JsonValues
    target: ShortText
    code: Annotated[list[LongText], Field(max_length=1000)] | None
    installed: TextTable
    """The hashes of its code, if that lies outside the repository."""
    metrics: Annotated[dict[ShortText, Metric], Field(max_length=MAX_METRICS)] | None
    makes: ShortText | None
    reusable: bool
    sees_arm: bool
    sources: Annotated[list[tuple[ShortText, LongText, ShortText]], Field(max_length=10_000)]
    extent: Annotated[str, Field(max_length=1000)] | None
    tools: TextTable
    unready: WorkerFault | None


class Examined(BaseModel):
    objection: LongText | None
    yardsticks: Annotated[dict[ShortText, LongText | None], Field(max_length=MAX_METRICS)]


class Ran(BaseModel):
    metrics: Annotated[dict[ShortText, float], Field(max_length=MAX_METRICS)]
    artifacts: Annotated[dict[ShortText, ShortText], Field(max_length=1000)]
    games: FileName | None
    warnings: Annotated[list[LongText], Field(max_length=100)]
    settings: Annotated[JsonValues, Field(max_length=200)]
    seconds: Seconds
    cpu_seconds: Seconds
    tools: TextTable
    """As they were when the step ended."""


class MeasuredTimes(BaseModel):
    """What the stopwatch writes."""

    seconds: Seconds
    cpu_seconds: Seconds
