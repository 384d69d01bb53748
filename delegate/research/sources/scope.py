"""Which of a repository's files count as a study's code."""

import posixpath
from collections.abc import Iterable, Sequence

from delegate.research.design.definition import source_of
from delegate.research.layout import BRIEFS, DEFINITION, STUDIES, folder_of, is_generated
from delegate.research.sources.tree import Files
from delegate.research.steps import Kind

NOT_CODE = (
    "program",
    "briefs",
    "summaries",
    "docs",
    "tests",
    STUDIES,
    "delegate.toml",
    ".gitignore",
)
"""Left out when a study does not list its `code`."""


class CodeScope:
    """Which of a repository's files a kind of step depends on, in one study."""

    def __init__(self, study: str, listed: Sequence[str] | None) -> None:
        self.folder, self._definition = folder_of(study), source_of(study)
        self.listed = None if listed is None else [posixpath.normpath(path) for path in listed]

    def select(self, files: Files, kind: Kind) -> Files:
        """What the kind or the study lists. `code_in` adds what that imports."""
        return {path: blob for path, blob in files.items() if self.holds(path, kind)}

    def holds(self, path: str, kind: Kind) -> bool:
        if kind.code is not None:
            return is_under(path, kind.code)
        if is_generated(path) or path == self._definition:
            return False
        if is_under(path, [self.folder]):
            return not path.endswith(".md")
        if self.listed is not None:
            return is_under(path, self.listed)
        return not (path.endswith(".md") or is_under(path, NOT_CODE))


def is_bookkeeping(path: str) -> bool:
    """Whether it belongs to the research program, so that no commit's behaviour depends on it."""
    is_definition = is_under(path, [STUDIES]) and posixpath.basename(path) == DEFINITION
    return is_definition or is_generated(path) or is_under(path, ["program", BRIEFS, "summaries"])


def is_under(path: str, places: Iterable[str]) -> bool:
    return any(place in (path, ".") or path.startswith(f"{place}/") for place in places)
