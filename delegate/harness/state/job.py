"""A run in the hands of the process that holds its lock, with the terms that bind it."""

import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from delegate.cluster.cloud.grant import Grant
from delegate.harness import config
from delegate.harness.config import Config, Limits
from delegate.harness.isolation import sandbox
from delegate.harness.isolation.environment import environment_for
from delegate.harness.isolation.sandbox import Walls
from delegate.harness.isolation.secrecy import Secrets, find_secrets
from delegate.harness.state import transcript
from delegate.harness.state.decisions import exhausted
from delegate.harness.state.journal import COMMANDS_LOG, Journal, Outcome, Run
from delegate.harness.state.repository import SUMMARIES, Repository
from delegate.harness.terms.brief import Brief
from delegate.harness.terms.guards import Bounds
from delegate.runtime.files import cache_folder
from delegate.runtime.git import Git
from delegate.runtime.processes import Finished, Place, run_to_end, size_of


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
    original: Path | None = None
    """In a rehearsal, the checkout that was cloned."""

    @property
    def run(self) -> Run:
        return self.journal.run

    @property
    def folder(self) -> Path:
        return self.journal.folder

    @property
    def worktree(self) -> Path:
        return self.repository.worktree(self.run.name)

    @property
    def checkouts(self) -> Path:
        """Outside the repository, where no tool finds the user's files by looking upward."""
        parent = cache_folder().resolve() / "checkouts"
        if parent.is_relative_to(self.repository.root):
            parent = Path(tempfile.gettempdir()).resolve()
        return parent / f"delegate-{self.run.owner}"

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

    @cached_property
    def secrets(self) -> Secrets:
        return find_secrets(self.repository.root, os.environ)

    @property
    def is_confined(self) -> bool:
        return self.config.sandbox != "off" and not sandbox.obstacle()

    @property
    def pilot_store(self) -> dict[str, str]:
        """A store apart from the one on which registered studies rely."""
        return {"DELEGATE_STORE": str(self.folder / "pilots")}

    @property
    def grant(self) -> Grant:
        return Grant(0 if self.rehearsal else self.limits.cloud_hours, self.folder / "cloud")

    def ref(self, purpose: str) -> str:
        return self.run.ref(purpose)

    def spent_by_batch(self) -> float:
        """By this run and those started with it, if one limit covers them all."""
        if self.limits.total_cost is None:
            return 0
        others = (self.repository.latest(name) for name in self.run.batch if name != self.run.name)
        runs = (journal.run for journal in others if journal)
        return self.run.cost + sum(run.cost for run in runs if run.batch == self.run.batch)

    def git_in(self, folder: Path) -> Git:
        # With the ceiling, a folder that lost its `.git` is never taken for the user's checkout.
        return Git(folder, {"GIT_CEILING_DIRECTORIES": str(folder.parent), **self._lfs})

    def place(self, folder: Path, confined: bool = True, extra: Walls | None = None) -> Place:
        """Where to run commands. Code that an agent wrote gets no keys, and a sandbox if any."""
        environment = environment_for(folder, self.repository.root, os.environ) | self._lfs
        environment["DELEGATE_CHECKOUT"] = str(self.original or self.repository.root)
        # An inherited grant stands, or an agent could start a run and grant that one more.
        environment = self.grant.to_variable() | environment
        if not confined:
            return Place(folder, environment, self.run.owner)
        hidden = self.secrets.variables - set(self.config.pass_env)
        environment = {k: v for k, v in environment.items() if k not in hidden} | self.pilot_store
        walls = self._walls(folder, environment) + (extra or Walls())
        wrapper = sandbox.wrapper(walls) if self.is_confined else []
        return Place(folder, environment, self.run.owner, wrapper)

    def execute(
        self,
        command: Sequence[str],
        place: Place,
        seconds: float,
        stdout: Path | None = None,
        aloud: bool = False,
    ) -> Finished:
        log = self.folder / COMMANDS_LOG
        start = size_of(log)
        with log.open("a", errors="replace") as file:
            file.write(f"$ {command[-1] if command[0] == 'sh' else Path(command[0]).name}\n")
        try:
            return run_to_end(command, place, log, seconds, stdout, self.say if aloud else None)
        finally:
            self.secrets.blot(log, start)

    def say(self, text: str, kind: transcript.Kind = "harness") -> None:
        self.viewer(self.journal, transcript.append(self.folder, kind, self.secrets.hide(text)))

    def warn(self, text: str) -> None:
        """Say something that the summary must repeat."""
        self.journal.record(warnings=[*self.run.warnings, text])
        self.say(text)

    def send_back(self, reason: str, prompt: str, **changes: object) -> None:
        """Have the agent resumed with `prompt`."""
        reason, prompt = self.secrets.hide(reason), self.secrets.hide(prompt)
        changes = {"phase": "working", **changes}
        self.journal.record(**changes, prompt=prompt, is_resume=True, sent_back=reason)
        self.say(reason)

    def end(self, outcome: Outcome, reason: str) -> None:
        if not self.run.is_over:
            self.journal.record(outcome=outcome, reason=self.secrets.hide(reason))

    def end_at_limit(self) -> None:
        limit = exhausted(self.run, self.limits, self.spent_by_batch())
        assert limit
        flag = (
            f"--{limit.name.replace('_', '-')} {math.ceil(max(2 * limit.spent, limit.spent + 1))}"
        )
        why = self.run.sent_back if self.run.is_resume or self.run.is_objection else ""
        self.journal.record(raise_with=flag)
        self.end("limit", f"The limit on {limit.name} ({limit.value:g}) is reached. {why}".strip())

    @property
    def _lfs(self) -> dict[str, str]:
        return {} if self.config.lfs else {"GIT_LFS_SKIP_SMUDGE": "1"}

    def _walls(self, folder: Path, environment: Mapping[str, str]) -> Walls:
        root, pilots = self.repository.root, self.folder / "pilots"
        own = [pilots, self.grant.folder]
        for each in own:
            each.mkdir(exist_ok=True)
        kept = [root, self.repository.git_folder, *self.shared.values(), folder / ".git"]
        kept += [root / Path(path).expanduser() for path in filter(None, [self.config.store])]
        kept += filter(None, [self.original])
        writable = [*own, *(root / Path(path).expanduser() for path in self.config.writable)]
        if folder.is_relative_to(cache := cache_folder().resolve()) and folder != self.worktree:
            # Left on the caches' own mount, so that an installer can hard-link from them.
            above = [parent for parent in folder.parents if parent.is_relative_to(cache)]
            kept += [p for each in above for p in each.iterdir() if not folder.is_relative_to(p)]
            # Its own part of the git folder, where submodules go.
            writable.append(Path(self.git_in(folder)("rev-parse", "--absolute-git-dir")))
        else:
            kept.append(cache)
            writable.append(folder)
        walls = Walls(writable, kept, hidden=[self.repository.folder_of("")])
        return sandbox.scratch_and_caches(environment) + walls
