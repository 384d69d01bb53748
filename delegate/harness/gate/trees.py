"""The files of a git tree, for the guards that read many of them."""

import re
from dataclasses import dataclass
from functools import cached_property

from delegate.runtime.gitreader import EXECUTABLE_MODE, FILE_MODE, GitReader, TreeEntry


@dataclass(frozen=True)
class TreeFiles:
    git: GitReader
    revision: str

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        return self.git.entries(self.revision)

    def mode(self, path: str) -> str:
        """A path that is absent counts as an ordinary file."""
        return self.entries[path].mode if path in self.entries else FILE_MODE

    def is_plain(self, path: str) -> bool:
        return self.mode(path) in (FILE_MODE, EXECUTABLE_MODE)

    def is_program(self, path: str) -> bool:
        return self.mode(path) != FILE_MODE or path.endswith((".sh", ".py", ".js"))

    def text(self, path: str) -> str | None:
        return self.read(path) if path in self.entries else None

    def read(self, path: str) -> str:
        return self.git.text(self.revision, path) or ""

    def texts(self, paths: re.Pattern[str]) -> dict[str, str]:
        return {path: self.read(path) for path in filter(paths.fullmatch, self.entries)}
