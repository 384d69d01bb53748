"""The arena's JSON files: typed, and versioned so that a newer one is refused by name."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from delegate.runtime.errors import FormatError

FORMAT = 1


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = FORMAT

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


D = TypeVar("D", bound=Document)


def parse(kind: type[D], content: bytes, source: object) -> D:
    try:
        require_known_format(Document.model_validate_json(content).format, source)
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise FormatError(
            f"{source} is damaged: {error.errors()[0]['msg']}. Delete it, and it is made again."
        ) from error


def require_known_format(found: int, source: object, newest: int = FORMAT) -> None:
    if found > newest:
        raise FormatError(
            f"{source} has format {found}, and this release reads up to {newest}. Upgrade delegate."
        )
