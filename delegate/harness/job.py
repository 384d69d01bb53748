"""A run in the hands of the process that holds its lock, with the terms that bind it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from delegate.harness import config, transcript
from delegate.harness.brief import Brief
from delegate.harness.config import Config, Limits
from delegate.harness.environment import environment_for
from delegate.harness.guards import Bounds
from delegate.harness.journal import Journal, Run
from delegate.harness.repository import SUMMARIES, WORKTREES, Repository
from delegate.runtime.git import Git
from delegate.runtime.processes import Place


class Viewer(Protocol):
    """Whoever watches a run."""

    def __call__(self, journal: Journal, entry: transcript.Entry) -> None: ...


@dataclass(frozen=True)
class Job:
    repository: Repository
    journal: Journal
    brief: Brief
    config: Config
    viewer: Viewer
    shared: Mapping[str, Path]
    """What each link under `.shared/` points to."""
    rehearsal: Mapping[str, str] = field(default_factory=dict)
    """In a rehearsal, the variables that put the scripted model behind opencode."""

    @property
    def run(self) -> Run:
        return self.journal.run

    @property
    def folder(self) -> Path:
        return self.journal.folder

    @property
    def worktree(self) -> Path:
        return self.repository.root / WORKTREES / self.run.name

    @property
    def model(self) -> str | None:
        return self.run.model or self.brief.terms.model or self.config.model

    @property
    def limits(self) -> Limits:
        layers = self.config.limits.given() | self.brief.terms.limits.given() | self.run.limits
        return Limits.model_validate(layers)

    @property
    def checks(self) -> list[str]:
        return list(dict.fromkeys([*self.config.checks, *self.brief.terms.checks]))

    @property
    def bounds(self) -> Bounds:
        always = [config.FILE, self.run.brief, SUMMARIES]
        protected = [*always, *self.config.protected, *self.brief.terms.protected]
        inside = [path for path in protected if not Path(path).is_absolute()]
        return Bounds(list(dict.fromkeys(inside)), self.brief.terms.scope)

    def ref(self, purpose: str) -> str:
        return f"refs/delegate/{self.run.name}/{self.run.number}/{purpose}"

    def git_in(self, folder: Path) -> Git:
        # With the ceiling, a folder that lost its `.git` is never taken for the user's checkout.
        return Git(folder, {"GIT_CEILING_DIRECTORIES": str(folder.parent), **self._lfs})

    def place(self, folder: Path) -> Place:
        environment = environment_for(folder, self.repository.root, os.environ)
        return Place(folder, environment | self._lfs, self.run.owner)

    def say(self, text: str, kind: transcript.Kind = "harness") -> None:
        self.viewer(self.journal, transcript.append(self.folder, kind, text))

    def warn(self, text: str) -> None:
        """Say something that the summary must repeat."""
        self.journal.record(warnings=[*self.run.warnings, text])
        self.say(text)

    @property
    def _lfs(self) -> dict[str, str]:
        return {} if self.config.lfs else {"GIT_LFS_SKIP_SMUDGE": "1"}
