"""What a field of research implements to offer a kind of step.

A package lists its kinds in a table under the `delegate.steps` entry point.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import JsonValue

from delegate.runtime.commands import named
from delegate.runtime.settings import Settings
from delegate.runtime.store import Store

ANYTHING = "anything"

Origins = Mapping[str, Sequence[str]]
"""For each input, the identities of all that it rests on, and last its own."""


class Kind(NamedTuple):
    """A kind of step, described without importing it."""

    name: str
    target: str
    """`module:attribute`, naming a subclass of `Step`."""
    code: tuple[str, ...] | None
    """The files and folders that decide its results, from where its package is imported. All that
    the target imports is added. None stands for the code of the study's own repository."""
    ready: str | None = None
    """Names a function that may know why the target cannot be imported, and then raises that."""
    apart: tuple[str, ...] = ()
    """Files and folders that the target imports, and that have no part in its results."""

    def load(self) -> type["Step"]:
        try:
            step: type[Step] = named(self.target)
        except ImportError:
            if self.ready:
                named(self.ready)()
            raise
        return step


class Metric(NamedTuple):
    least: float = -math.inf
    most: float = math.inf
    has_interval: bool = False
    """Whether `NAME_low` and `NAME_high` come with it, at 95%, as `unit = "games"` needs."""
    is_timing: bool = False
    """Whether it comes from a clock. A step with a tested one is run in one go, and not reused."""


TIMES = dict.fromkeys(["seconds", "cpu_seconds"], Metric(least=0, is_timing=True))
"""The metrics that every step has."""


class Input(NamedTuple):
    key: str
    """The setting that names it."""
    text: str
    """`STEP`, `ARM.STEP` or a path."""
    wanted: str = ANYTHING
    """What a step must make to serve as it."""


class Cost(NamedTuple):
    seconds: float
    bytes: float = 0


@dataclass(frozen=True)
class Job:
    """One step, for one seed."""

    root: Path
    out: Store
    """The step's own place. After an interruption it holds what was written before."""
    inputs: Mapping[str, str]
    """The location of each input, by its text."""
    arm: str
    seed: int
    """The study's seed."""
    own_seed: int
    """Drawn from that and the step's name: the same in every arm, another for every step."""
    pilot: bool

    def locate(self, text: str) -> str:
        return self.inputs.get(text, text)


@dataclass(frozen=True)
class Result:
    metrics: Mapping[str, float]
    artifacts: Mapping[str, str] = field(default_factory=dict)
    """The hash of each thing that it made."""
    games: Path | None = None
    """A file, kept in git, from which `Step.recompute` gets the metrics again."""
    warnings: Sequence[str] = ()
    settings: Mapping[str, JsonValue] = field(default_factory=dict)
    """What it ran with, for each setting that a rule decided only once the inputs were there."""


class Step(Settings):
    """A step's settings, and what it does with them."""

    metrics: ClassVar[Mapping[str, Metric] | None] = None
    """None if they are known only once it has run."""
    makes: ClassVar[str | None] = None
    """What other steps may use it as. Without that it is a measurement."""
    reusable: ClassVar[bool] = False
    """Whether another study may take its result from the store."""

    def run(self, job: Job) -> Result:
        """Do the work, or continue it. A `DelegateError` fails the cell."""
        raise NotImplementedError

    def warm_up(self) -> None:
        """Load what `run` loads on first use. This is called before the clock starts."""

    @classmethod
    def recompute(cls, games: Path) -> Mapping[str, float]:
        raise NotImplementedError

    @classmethod
    def artifacts_of(cls, games: Path) -> Mapping[str, str]:
        """The artifacts that can be computed again from a games file, for the audit."""
        return {}

    @classmethod
    def plays_games(cls) -> bool:
        return any("recompute" in vars(base) for base in cls.__mro__ if base is not Step)

    @property
    def planned_games(self) -> int | None:
        """What `recompute` must give as `games`, if that is known beforehand."""
        return None

    def may_stop_early(self) -> bool:
        """Whether fewer than the planned games will do."""
        return False

    def depends_on_time(self) -> bool:
        """Whether a busy machine changes its result, as it does under a limit of time."""
        metrics = (self.metrics or {}).values()
        return bool(metrics) and all(metric.is_timing for metric in metrics)

    def filled_in(self) -> dict[str, Any]:
        """Its settings as a registration holds them."""
        return self.model_dump(mode="json", by_alias=True, exclude={"seed"})

    def is_intact(self, out: Path, artifacts: Mapping[str, str]) -> bool:
        """Whether `out` still holds what a run of this step left there."""
        return True

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        """What it reads. `earlier` names the steps that are written before it."""
        return []

    def sees_arm(self) -> bool:
        """Whether arms with the same settings and inputs must still each run it."""
        return False

    def objection(self, inputs: Origins) -> str | None:
        """Why it makes no sense, if it does not."""
        return None

    def yardstick(self, metric: str, inputs: Origins) -> str | None:
        """What a metric is measured on. Arms compare only if theirs are the same."""
        return None

    def tools(self) -> Mapping[str, str]:
        """The versions of the outside programs that decide its result."""
        return {}

    def require_ready(self) -> None:
        """Raise `SetupError` if it cannot run on this machine, or `InputError` if on none."""

    def extent(self) -> str | None:
        """A few words on its size, to stand beside a verdict."""
        return None

    def cost(self, inputs: Mapping[str, "Step"]) -> Cost | None:
        """A rough forecast, given the steps among its inputs."""
        return None

    def spread(self, metric: str) -> tuple[float, float] | None:
        """A metric's likely standard deviation: from measuring it, and from seed to seed."""
        return None

    def for_pilot(self) -> Mapping[str, Any]:
        """The settings to replace for a run that only shows that it works."""
        return {}


COMMAND = Kind("command", "delegate.research.command:CommandStep", None)


@functools.cache
def kinds() -> dict[str, Kind]:
    from importlib.metadata import entry_points

    tables = [entry.load() for entry in entry_points(group="delegate.steps")]
    return {kind.name: kind for table in [*tables, [COMMAND]] for kind in table}
