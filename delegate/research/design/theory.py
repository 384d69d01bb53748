"""A theory: prose, under front matter that gives its title and its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from delegate.research.layout import THEORIES, valid_id
from delegate.research.wording import suggestion
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.files import read_text
from delegate.runtime.settings import Settings, validated

MAX_BYTES = 1_000_000
PLACEHOLDER = "One sentence that could turn out false, and says at what scale it holds."
"""The prediction of a new theory, until its author writes one."""


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty. Write a sentence.")
    return " ".join(text.split())


Sentence = Annotated[str, AfterValidator(_one_line)]


class _FrontMatter(Settings):
    title: Sentence
    predictions: dict[str, Sentence] = Field(min_length=1)


@dataclass(frozen=True)
class Theory:
    id: str
    title: str
    predictions: dict[str, str]
    """From an id such as `P1` to a sentence that says at what scale it holds."""


def theory_ids(root: Path) -> list[str]:
    names = (path.stem for path in (root / THEORIES).glob("*.md"))
    return sorted(name for name in names if name != "README" and not name.startswith("."))


def load_theory(root: Path, theory: str, asked_by: str = "") -> Theory:
    """`asked_by` starts the message if there is no such theory."""
    source = f"{THEORIES}/{theory}.md"
    valid_id(theory, f"a theory in {THEORIES}")
    if not (root / source).exists():
        cure = suggestion(theory, theory_ids(root), "theories")
        raise InputError(f"{asked_by}there is no {source}; {cure}")
    return parse_theory(read_text(root / source, MAX_BYTES), theory)


def parse_theory(text: str, theory: str) -> Theory:
    source = f"{THEORIES}/{theory}.md"
    values, _ = split_front_matter(text, source)
    if not values:
        raise InputError(
            f"{source} has no front matter. Start it with `---`, `title:` and `predictions:`."
        )
    front = validated(_FrontMatter, values, source)
    for prediction in front.predictions:
        valid_id(prediction, f"a prediction in {source}")
    return Theory(theory, front.title, front.predictions)


def require_stated(theory: str | None, predictions: Mapping[str, str]) -> None:
    for key, wording in predictions.items():
        if PLACEHOLDER.rstrip(".").lower() in wording.lower():
            raise InputError(
                f"{THEORIES}/{theory}.md: {key} is still the template's placeholder, which cannot "
                "be registered. Write what you predict."
            )
