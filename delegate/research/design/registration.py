"""`registration.json`: a study's design, frozen before any of it has run."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from delegate.research import hashing
from delegate.research.design.definition import Arms, Test, Unit
from delegate.runtime.errors import FormatError

FORMAT = 2


class DamageError(FormatError):
    """A study's file is not as delegate wrote it."""


class Rule(BaseModel):
    confidence: float
    """For all of the study's tests together."""
    critical: float
    """The standard errors on either side of an estimate, after Bonferroni's correction."""


class Design(BaseModel):
    """All that may not change without an amendment."""

    title: str
    theory: str
    question: str | None
    predictions: dict[str, str]
    seeds: list[int]
    unit: Unit
    code: list[str] | None
    inputs: dict[str, str]
    """The hash of each file or folder that existed before the study."""
    arms: Arms
    tests: list[Test]


class Amendment(BaseModel):
    registration: str
    reason: str


class Registration(BaseModel):
    format: int = FORMAT
    study: str
    number: int
    """1, and one more with each amendment."""
    registered: str
    amends: Amendment | None
    not_run: str | None
    design: Design
    rule: Rule
    scales: list[str]
    """For each test, the size of what it measures."""
    written: str
    """The hash of the definition before defaults, which a later release may fill in otherwise."""
    earlier: dict[str, int] = {}
    """For each prediction, the attempts known at registration. A clone may not have them all."""
    hindsight: list[str] = []
    """The predictions whose tests were chosen when results on these seeds were known."""
    hash: str = ""

    def sealed(self) -> bytes:
        values = self.model_dump(mode="json", exclude={"hash"})
        return (json.dumps(values | {"hash": hashing.of_value(values)}, indent=2) + "\n").encode()


def require_known_format(values: Mapping[str, Any], known: int, source: str) -> None:
    if isinstance(version := values.get("format"), int) and version > known:
        raise FormatError(
            f"{source} is of format {version}, and this release reads up to {known}. "
            "Upgrade delegate."
        )


def parse_registration(content: bytes, source: str) -> Registration:
    try:
        values = json.loads(content)
        require_known_format(values, FORMAT, source)
        body = {key: value for key, value in values.items() if key != "hash"}
        if values.get("hash") == hashing.of_value(body):
            return Registration.model_validate(values)
    except (ValueError, AttributeError, RecursionError, ValidationError):
        pass
    raise DamageError(f"{source} was changed after it was written.")


def differences(before: Any, after: Any, path: str = "") -> Iterator[str]:
    """A line for each value that differs."""
    if isinstance(before, list) and isinstance(after, list) and path == "tests":
        before, after = ({str(n): t for n, t in enumerate(side, 1)} for side in (before, after))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
    elif before != after:
        was, now = (f"{json.dumps(side, ensure_ascii=False):.300}" for side in (before, after))
        yield f"{path}: was {was}, now {now}"
