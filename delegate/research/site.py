"""Where a study's steps are resolved and run. This site is the user's own process."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import isclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from delegate.research.checkout import Checkout
from delegate.research.design.grid import StepTable
from delegate.research.sources.code import code_by_kind
from delegate.research.sources.imports import Read
from delegate.research.sources.scope import CodeScope
from delegate.research.sources.tree import Files, reader
from delegate.research.steps import Job, Kind, Origins, Result, Step, kinds
from delegate.research.wording import suggestion
from delegate.runtime import chess
from delegate.runtime.errors import DelegateError, InputError, StoppedError, StoreError
from delegate.runtime.output import note
from delegate.runtime.settings import former_values, validated
from delegate.runtime.store import Store
from delegate.runtime.templates import listed


class StepError(DelegateError):
    """A step failed, and with it every cell that needs it."""


class WrittenStep(NamedTuple):
    """A step as a definition has it."""

    table: StepTable
    earlier: Sequence[str]
    """The names of the steps before it."""
    place: str
    """The start of a message about it."""
    is_registered: bool = False


class StepQuestion(NamedTuple):
    step: Step
    origins: Origins
    metrics: Sequence[str]
    """Those of its metrics that are tested."""


@dataclass(frozen=True)
class Opinion:
    """What a step says of its place in a study."""

    objection: str | None
    yardsticks: Mapping[str, str | None]


class Performed(NamedTuple):
    result: Result
    seconds: float
    cpu_seconds: float


class Site:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.foresee: Callable[[float], None] | None = None
        """Is told the seconds that a running study still needs, and may raise to stop it."""

    @property
    def root(self) -> Path:
        """Where steps run."""
        return self.checkout.root

    @property
    def untrusted_tag(self) -> str | None:
        """Added to the store's keys, so that trusted code never reuses an untrusted result."""
        return None

    def store(self) -> Store:
        return self.checkout.store()

    def tell(self, text: str) -> None:
        note(text)

    def resolve(self, steps: Sequence[WrittenStep]) -> list[tuple[Kind, Step]]:
        return [resolve_step(each.table, each.place, each.is_registered) for each in steps]

    def examine(self, questions: Sequence[StepQuestion]) -> list[Opinion]:
        return [opinion_of(each) for each in questions]

    def find(self, text: str) -> Path | None:
        """The file or folder that a study names as an input."""
        return self.checkout.find(text)

    def input_name(self, text: str) -> str:
        """Under which the registration holds an input's hash."""
        return text

    def bucket(self, url: str) -> Store:
        """The objects that a study names as an input."""
        return Store(url)

    def code(self, scope: CodeScope, used: Iterable[Kind]) -> dict[str, Files]:
        return code_by_kind(self.checkout.git, scope, used)

    def reader(self) -> Read:
        """Reads files as a step would name them."""
        return reader(self.root)

    def perform(self, step: Step, job: Job, place: Store) -> Performed:
        """Run a step, whose `out` lies in `place`. Raises `StepError` if it fails."""
        return timed(step, job)


def resolve_step(table: StepTable, place: str, is_registered: bool = False) -> tuple[Kind, Step]:
    """Validate a step's table. In a registered one, newer settings take their former value."""
    settings = {key: value for key, value in table.items() if key not in ("kind", "arms")}
    if "kind" not in table:
        typo = next(iter(get_close_matches("kind", settings, 1, 0.7)), None)
        cure = f"is `{typo}` meant to be it?" if typo else f"the kinds are {', '.join(kinds())}."
        raise InputError(f"{place}: `kind` is missing; {cure}")
    if (kind := kinds().get(str(table["kind"]))) is None:
        if table["kind"] in chess.KINDS:
            raise InputError(f"{place}: kind: {table['kind']!r} {chess.NOT_INSTALLED}")
        cure = suggestion(str(table["kind"]), kinds(), "kinds")
        raise InputError(f"{place}: kind: {table['kind']!r} is unknown; {cure}")
    if "seed" in settings:
        raise InputError(
            f"{place}: seed: each of the study's `seeds` gives the step its own. Remove the key."
        )
    new = list[str]()
    if is_registered:
        settings, new = _as_formerly(kind.load(), settings)
    if new:
        raise InputError(
            f"{place}: {listed(new)} did not exist when the study was registered, and no value is "
            "known that keeps it as it was. Declare one on the setting, as "
            "`Annotated[TYPE, Formerly(VALUE)]`, or register again with --amend REASON."
        )
    return kind, validated(kind.load(), settings, place)


def _as_formerly(model: type[BaseModel], settings: StepTable) -> tuple[StepTable, list[str]]:
    """`settings` with `Formerly` values filled in, and the missing keys that have none."""
    filled, former, undeclared = dict(settings), former_values(model), []
    for name, field in model.model_fields.items():
        key = field.alias or name
        if key not in filled and key in former:
            filled[key] = former[key]
        elif key not in filled and key != "seed" and not field.exclude:
            undeclared.append(key)
        inner = field.annotation
        if isclass(inner) and issubclass(inner, BaseModel) and isinstance(filled.get(key), dict):
            filled[key], lacking = _as_formerly(inner, filled[key])
            undeclared += [f"{key}.{each}" for each in lacking]
    return filled, undeclared


def opinion_of(question: StepQuestion) -> Opinion:
    step, origins, metrics = question
    yardsticks = {metric: step.yardstick(metric, origins) for metric in metrics}
    return Opinion(step.objection(origins), yardsticks)


def timed(step: Step, job: Job) -> Performed:
    try:
        step.warm_up()
        started, used = time.monotonic(), _cpu_seconds()
        result = step.run(job)
    except (StoreError, StoppedError):
        raise
    except Exception as error:
        # Whatever one step does, the other cells are still worth their time.
        raise StepError(str(error) if isinstance(error, DelegateError) else repr(error)) from error
    return Performed(result, time.monotonic() - started, _cpu_seconds() - used)


def _cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    return sum(os.times()[:4])
