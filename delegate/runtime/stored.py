"""Reading versioned documents: a newer one is refused by name, and an older one is upgraded."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from delegate.runtime.errors import FormatError

Values = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Format:
    """One kind of stored JSON object. Its versions count from 1.

    `read` and `upgrade` raise `ValueError` for a damaged document, so that the caller can decide
    whether to skip it or to stop. `parse` stops.
    """

    version: int
    """The version that this release writes."""
    upgrades: Mapping[int, Callable[[Values], Values]] = field(default_factory=dict)
    """For an old version, the function that gives its values the shape of the next version."""
    key: str = "format"
    """The key that holds a document's version."""

    def refuse_newer(self, version: int, source: object) -> None:
        if version > self.version:
            raise FormatError(
                f"{source} is of {self.key} {version}, and this release reads up to "
                f"{self.version}. Upgrade delegate."
            )

    def upgrade(self, values: object, source: object) -> Values:
        """`values` in the current shape. The version key still says which version was stored."""
        if not isinstance(values, dict):
            raise ValueError("it is not a JSON object")
        stored = values.get(self.key)
        if type(stored) is not int or stored < 1:
            raise ValueError(f"its {self.key} is {stored!r:.40}")
        self.refuse_newer(stored, source)
        upgraded = dict(values)
        for version in range(stored, self.version):
            if version in self.upgrades:
                try:
                    upgraded = self.upgrades[version](upgraded)
                except (LookupError, TypeError, AttributeError) as error:
                    raise ValueError(f"it does not fit {self.key} {stored}: {error}") from error
        return upgraded

    def read(self, content: bytes | str, source: object) -> Values:
        """Like `upgrade`, from JSON text."""
        try:
            values = json.loads(content)
        except RecursionError:
            raise ValueError("it nests too deeply") from None
        return self.upgrade(values, source)

    def parse(
        self, build: Callable[[Values], T], content: bytes | str, source: object, cure: str
    ) -> T:
        """What `build`, such as a model's `model_validate`, makes of the upgraded values."""
        try:
            return build(self.read(content, source))
        except ValueError as error:
            raise FormatError(f"{source} is damaged ({first_fault(error)}). {cure}") from error


def first_fault(error: ValueError) -> str:
    """One short line, also for a pydantic error, which lists every fault at length."""
    from pydantic import ValidationError  # Slow to load, so only once something is wrong.

    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])
