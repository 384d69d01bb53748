"""The arena's JSON files: typed, and versioned so that a newer one is refused by name."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from delegate.runtime.stored import Format

FORMAT = Format(1)


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = FORMAT.version

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


D = TypeVar("D", bound=Document)


def parse(kind: type[D], content: bytes, source: object) -> D:
    return FORMAT.parse(kind.model_validate, content, source, "Delete it, and it is made again.")
