"""A job, as data: all that a machine is told, and what each machine reports."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from delegate.cloud.settings import NAME
from delegate.runtime.stored import Format

FORMAT = Format(1)

FilledText = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
"""Never blank, since a blank value is usually an unset shell variable."""

JobEnding = Literal["finished", "failed", "interrupted", "spent", "fruitless", "moved"]


class CloudDocument(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    format: int = FORMAT.version

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    @classmethod
    def parse(cls, content: bytes, source: object) -> Self:
        return FORMAT.parse(cls.model_validate, content, source, "Restore or remove it.")


class Progress(BaseModel):
    """Where to look for signs that the work has advanced."""

    unit: FilledText
    """What one sign is called, as in "no new checkpoint"."""
    location: FilledText
    pattern: FilledText
    """A regular expression for the keys that count. Leases and logs must not match it."""


class CloudJob(CloudDocument):
    name: str = Field(pattern=f"^{NAME}$")
    launch: str = Field(pattern=r"^[\w-]+$")
    """The time of this launch. A job that is launched again keeps its name and spent hours."""
    launched_at: float | None = None
    """In seconds since 1970. Without it, the wait for the first machine is not counted."""
    store: FilledText
    hours: float = Field(gt=0)
    code: FilledText
    """The hash of the submitted code."""
    tiers: list[FilledText]
    """`REGION MARKET`, in the order in which they are tried."""
    stages: int = Field(ge=1)
    """2 if, on fruitless starts, a task that has only on-demand tiers takes over."""
    fruitless_starts: int = Field(ge=1)
    disk_bytes: int = Field(ge=0)
    """The free space that the work needs."""
    secrets: list[FilledText]
    """The names of variables. Their values are never stored."""
    install: FilledText
    """A bash script, run in the folder where the archive was unpacked."""
    preflight: list[FilledText]
    """Arguments to Python."""
    launcher: list[FilledText]
    """Arguments to Python that come before `-m delegate`, as torchrun's do."""
    command: list[FilledText] = Field(min_length=1)
    """Arguments to `delegate`."""
    progress: Progress
    results: list[FilledText]
    """Files and folders that outlive the machine. Each may refer to those before it."""


class Start(CloudDocument):
    """One machine's time on a job, or a wait for one that was given up."""

    number: int = Field(ge=1)
    launch: str
    stage: int
    place: str
    began: float
    seconds: float = Field(ge=0)
    """Stored a heartbeat ahead, so that a machine that vanishes is never undercounted."""
    waited: float = Field(0, ge=0)
    """The seconds before it for which the job had no machine, and its controller was billed."""
    mark: str
    """A hash of the signs of progress that it found on arriving."""
    phase: str = "starting"
    ending: JobEnding | None = None
    """None while it runs, and for ever if it was killed."""
    reason: str = ""
