"""Where a job may run, on what, and for how long: flags, and `[cloud]` in delegate.toml."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from delegate.runtime.documents import read_toml
from delegate.runtime.settings import Settings, validated

SPOT, ON_DEMAND = "spot", "on-demand"

GPUS = (
    *("T4", "T4g", "A10", "A10G", "A16", "A30", "A40", "A4000", "A5000"),
    *("A6000", "RTX6000-Ada", "L4", "L40", "L40S", "A100", "A100-80GB", "H100", "H100-80GB"),
    *("H100-MEGA", "H200", "GH200", "B100", "B200", "B300", "GB200", "GB300"),
)
"""SkyPilot's parser takes any name, and finds an invented one only once its controller is up."""


def _split(value: object) -> object:
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        return value
    return list(dict.fromkeys(word.strip() for entry in entries for word in entry.split(",")))


def _matching(pattern: str, cure: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII | re.DOTALL):
            # What follows `=` may be a secret.
            shown = re.sub("=.+", "=...", text, flags=re.DOTALL)
            raise ValueError(f"{shown!r:.60} is not valid. {cure}")
        return text

    return AfterValidator(check)


def _gpu(text: str) -> str:
    name, colon, count = text.partition(":")
    if name.upper().startswith(("V100", "P100", "K80")):
        raise ValueError(f"torch no longer runs on a {name:.20}. Name a T4, an L4 or a newer GPU.")
    known = {gpu.lower(): gpu for gpu in GPUS}
    if name.lower() not in known or (colon and not re.fullmatch("[1-9][0-9]?", count)):
        raise ValueError(f"write NAME or NAME:COUNT, not {text!r:.40}. Names: {', '.join(GPUS)}.")
    return f"{known[name.lower()]}:{count or 1}"


_COMMAS = BeforeValidator(_split)
_LINES = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_VARIABLE = r"[A-Za-z_]\w*"

NAME = r"[a-z](?:[a-z0-9-]{0,58}[a-z0-9])?"
ClusterName = Annotated[
    str, _matching(NAME, "Use up to 60 small letters, digits and `-`, from a letter.")
]
Region = Annotated[str, _matching(r"[a-z]\w*(/[\w.-]+){1,2}", "Write it like aws/us-east-1.")]
Market = Annotated[str, _matching(f"{SPOT}|{ON_DEMAND}", f"Name {SPOT} or {ON_DEMAND}.")]
BucketUrl = Annotated[str, _matching(r"s3://[^/\s]+(/.*)?", "Write s3://BUCKET/PREFIX.")]
Assignment = Annotated[str, _matching(f"{_VARIABLE}(=.*)?", "Write NAME or NAME=VALUE.")]
VariableName = Annotated[str, _matching(_VARIABLE, "Name a variable.")]
Secret = Annotated[str, _matching(_VARIABLE, "Give only the name, and export its value.")]


class CloudSettings(Settings):
    model_config = ConfigDict(title="The job")

    hours: float | None = Field(None, gt=0, le=100_000)
    """The budget in machine-hours, over all starts, launches and waits for a machine. Required."""
    regions: Annotated[list[Region], _COMMAS] = Field(default_factory=list)
    """Tried in this order, like aws/us-east-1,aws/eu-central-1. Required."""
    markets: Annotated[list[Market], _COMMAS] = Field(default=[SPOT, ON_DEMAND], min_length=1)
    """Every region is tried in one market before any in the next."""
    gpu: Annotated[str, AfterValidator(_gpu)] | None = None
    """Like L40S, or A100:4. Without it, a machine with no GPU."""
    cpus: int = Field(4, ge=1, le=1024)
    """The fewest virtual CPUs."""
    memory_gb: int = Field(16, ge=1, le=32_768)
    """The least memory."""
    disk_gb: int | None = Field(None, ge=1, le=65_536)
    """The disk. By default it is sized from the data."""
    fruitless_starts: int = Field(3, ge=1, le=100)
    """How many machines in a row may be lost with nothing new in the store."""
    when_fruitless: Literal["stop", "on-demand"] = "stop"
    """What the job does then."""
    store: BucketUrl | None = None
    """Where the job's history goes. By default the repository's store, or the run's bucket."""
    setup: Annotated[list[str], _LINES] = Field(default_factory=list)
    """A shell line to run on each machine before the work. Repeatable."""
    env: Annotated[list[Assignment], _LINES] = Field(default_factory=list)
    """A variable for the machine, as NAME=VALUE, or NAME for its value here. Repeatable."""
    secrets: Annotated[list[Secret], _COMMAS] = Field(default_factory=list)
    """Variables that the machine gets from here, and that are never written or shown."""


def configured(root: Path, flags: CloudSettings) -> CloudSettings:
    """The `[cloud]` table of the repository at `root`, with the flags that were given over it."""
    path = root / "delegate.toml"
    values = read_toml(path) if path.exists() else {}
    table = validated(_CloudTable, {"cloud": values.get("cloud", {})}, path).cloud
    shared = str(values.get("store"))
    inherited = {"store": shared} if shared.startswith("s3://") else {}
    layers = inherited | table.model_dump(exclude_unset=True) | flags.model_dump(exclude_unset=True)
    return validated(CloudSettings, layers, path)


class _CloudTable(Settings):
    cloud: CloudSettings
