"""A brief: Markdown for the agent, under optional front matter for the harness."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from delegate.harness.config import Commands, Config, Limits, Names, Patterns, Staffed
from delegate.harness.terms.metric import Claim
from delegate.harness.terms.names import name_of
from delegate.research.layout import STUDIES, valid_id
from delegate.runtime import hashing
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.files import read_text
from delegate.runtime.settings import nearest, validated

MAX_BYTES = 1_000_000

# Common in other tools' front matter, and close to a key of ours only by chance.
_FOREIGN = ("mode", "reviewer", "reviewers")


def _study(text: str) -> str:
    try:
        return valid_id(text.removeprefix(f"{STUDIES}/").rstrip("/"), "a study")
    except InputError as error:
        raise ValueError(error) from None


class BriefSettings(Staffed):
    limits: Limits = Field(default_factory=Limits)
    """As in `delegate.toml`. Each limit that is given replaces the repository's."""
    checks: Commands = Field(default_factory=list)
    """Run after the repository's checks."""
    protected: Patterns = Field(default_factory=list)
    """Added to the repository's protected paths."""
    scope: Patterns | None = None
    """The only paths that may change."""
    after: Names = Field(default_factory=list)
    """Briefs that must have landed first."""
    study: Annotated[str, AfterValidator(_study)] | None = None
    """A study that the agent prepares, and the harness registers and runs."""
    metric: Claim | None = None
    """A gain that the harness must measure before the work lands."""
    review: bool = False
    """Whether a second agent judges the diff against the brief."""


@dataclass(frozen=True)
class Brief:
    name: str
    text: str
    body: str
    settings: BriefSettings
    notes: list[str]
    """What its author should know about how it was read."""

    @property
    def digest(self) -> str:
        """Stands in its summary, so that any clone can tell which text has landed."""
        return digest_of(self.text)


def digest_of(text: str) -> str:
    lines = text.removeprefix("\ufeff").strip().splitlines()
    return hashing.of_bytes("\n".join(lines).encode(errors="replace"))[:16]


def load_brief(path: Path) -> Brief:
    return parse_brief(read_text(path, MAX_BYTES), name_of(path.name), path)


def parse_brief(text: str, name: str, source: object) -> Brief:
    values, body = split_front_matter(text, source)
    if not body.strip():
        raise InputError(f"{source} is empty. Write what the agent should do.")
    ours = {key: value for key, value in values.items() if _is_ours(key, source)}
    notes = [f"{source}: ignoring the key `{key}`." for key in values if key not in ours]
    if re.match(rf"\s+---\s*\n(?:{'|'.join(BriefSettings.model_fields)}):", text):
        notes.append(f"{source}: front matter counts only on line 1, so this is read as text.")
    settings = validated(
        BriefSettings, {key: value for key, value in ours.items() if value != ""}, source
    )
    return Brief(name, text, body, settings, notes)


def _is_ours(key: str, source: object) -> bool:
    if key in BriefSettings.model_fields:
        return True
    if key in Limits.model_fields:
        raise InputError(f"{source}: `{key}` belongs under `limits:`. Move it there, indented.")
    if key in Config.model_fields:
        raise InputError(f"{source}: `{key}` belongs in delegate.toml. Move it there.")
    if key not in _FOREIGN and (guess := nearest(key, BriefSettings.model_fields)):
        raise InputError(f"{source}: unknown key `{key}`; did you mean `{guess}`?")
    return False
