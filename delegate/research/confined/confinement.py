"""What the harness lends to the judge of a study."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from delegate.runtime.processes import Place


class Confinement(Protocol):
    @property
    def folder(self) -> Path:
        """The candidate's checkout, after `setup`. Untrusted code may write there."""

    def place(
        self, readable: Sequence[Path] = (), writable: Sequence[Path] = ()
    ) -> AbstractContextManager[Place]:
        """For one command, which sees `folder`, the system, the harness and these paths."""

    def may_read(self, location: str) -> bool:
        """Whether the user allows this resolved path or URL, outside the commit, as an input."""


class CandidateConfinement(Confinement, Protocol):
    def of_commit(self, commit: str, build: Sequence[str]) -> Confinement:
        """The same for a checkout of another commit, in which the lines `build` have run."""
