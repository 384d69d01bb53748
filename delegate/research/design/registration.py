"""`registration.json`: a study's design, frozen before any of it has run."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field

from delegate.research.design.definition import Arms, Unit
from delegate.research.design.grid import Grid
from delegate.research.design.tests import Test, TrendTest
from delegate.runtime import hashing
from delegate.runtime.changes import change_lines
from delegate.runtime.errors import FormatError
from delegate.runtime.formatting import as_json
from delegate.runtime.stored import Format

FORMAT = Format(2)


class DamageError(FormatError):
    """A study's file is not as delegate wrote it."""


class Rule(BaseModel):
    confidence: float
    """For all of the study's tests together."""
    critical: float
    """The standard errors on either side of an estimate, after Bonferroni's correction."""


class FrozenCommit(BaseModel):
    revision: str
    """As it was written."""
    id: str = Field(pattern="^[0-9a-f]{40,64}$")
    build: list[str]


class Design(BaseModel):
    """All that may not change without an amendment."""

    title: str
    theory: str | None
    question: str | None
    predictions: dict[str, str]
    seeds: list[int]
    unit: Unit
    code: list[str] | None
    inputs: dict[str, str]
    """The hash of each file or folder that existed before the study."""
    arms: Arms
    grid: Grid = {}
    commits: dict[str, FrozenCommit] = {}
    """By arm. The other arms run the working tree."""
    tests: list[Annotated[TrendTest | Test, Field(union_mode="left_to_right")]]

    @property
    def is_exploratory(self) -> bool:
        return not self.tests


class Amendment(BaseModel):
    registration: str
    reason: str


class Registration(BaseModel):
    format: int = FORMAT.version
    study: str
    number: int
    """1, and one more with each amendment."""
    registered: str
    amends: Amendment | None
    not_run: str | None
    design: Design
    rule: Rule | None
    """None in an exploratory study."""
    scales: list[str]
    """For each test, the size of what it measures."""
    written: str
    """The hash of the definition before defaults, which a later release may fill in otherwise."""
    earlier: dict[str, int] = {}
    """For each prediction, the attempts known at registration. A clone may not have them all."""
    hindsight: list[str] = []
    """The predictions whose tests were chosen when results on these seeds were known."""
    incomparable: list[str] = []
    """The metrics that the arms measure on different things, such as losses on their own data."""
    fresh_since: str | None = None
    """When `--fresh` was last given. What the store held until then is not used."""
    hash: str = ""

    @property
    def is_fresh(self) -> bool:
        """Whether `--fresh` made this very registration."""
        return self.fresh_since == self.registered

    def sealed(self) -> bytes:
        values = self.model_dump(mode="json", exclude={"hash"})
        return (as_json(values | {"hash": hashing.of_value(values)}) + "\n").encode()


def parse_registration(content: bytes, source: str) -> Registration:
    with suppress(ValueError, RecursionError):
        values = FORMAT.read(content, source)
        body = {key: value for key, value in values.items() if key != "hash"}
        if values.get("hash") == hashing.of_value(body):
            return Registration.model_validate(values)
    raise DamageError(f"{source} was changed after it was written.")


def design_changes(before: Design, after: Design) -> list[str]:
    """A line for each value that differs."""

    def values(design: Design) -> dict[str, Any]:
        tests = {str(number): test.model_dump() for number, test in enumerate(design.tests, 1)}
        return design.model_dump() | {"tests": tests}

    def show(value: object) -> str:
        return f"{json.dumps(value, ensure_ascii=False):.300}"

    return change_lines(values(before), values(after), show)
