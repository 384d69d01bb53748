"""Where a run works: its worktree and its clean checkouts, and running commands in them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from delegate.harness.config import Config
from delegate.harness.isolation.shell import Allowance, Shell, Workdir
from delegate.harness.state.journal import COMMANDS_LOG
from delegate.harness.state.log import Log
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Run, WorkingFiles
from delegate.harness.terms import summary
from delegate.harness.workspace.boundary import Opened
from delegate.research.checkout import Checkout
from delegate.runtime.files import cache_folder
from delegate.runtime.git import Git
from delegate.runtime.processes import Caps, Finished, printed, run_to_end, size_of

if TYPE_CHECKING:
    from delegate.runtime.store import Store

CAPS = Caps(log=250_000, stdout=printed.MAX_BYTES)
OUTPUTS = "outputs"
SANDBOXES = "sandboxes"
BASE_VARIABLE = "DELEGATE_BASE"


@dataclass(frozen=True)
class Workspace:
    repository: Repository
    config: Config
    opened: Opened
    shell: Shell
    log: Log

    @property
    def run(self) -> Run:
        return self.log.run

    @property
    def worktree(self) -> Path:
        return self.repository.worktree(self.run.name)

    @property
    def checkouts(self) -> Path:
        return checkouts_of(self.repository, self.run)

    @property
    def outputs(self) -> Path:
        """Where files that cannot land are set aside."""
        return self.log.folder / OUTPUTS

    def workdir(self, folder: Path) -> Workdir:
        if folder == self.worktree:
            return Workdir(folder, self.log.folder / SANDBOXES / "author")
        return Workdir(folder, folder.parent / SANDBOXES / folder.name)

    def with_stale_summary(self) -> WorkingFiles:
        """The run's files, with the present SUMMARY.md no longer counting."""
        return replace(self.run.files, stale_summary=summary.stamp(self.worktree))

    def store(self) -> "Store":
        """That of registered studies, which no confined code can write."""
        return Checkout.around(self.repository.root).store()

    def git_in(self, folder: Path) -> Git:
        git = self.repository.git_in(folder)
        return git if self.config.lfs else git.using(GIT_LFS_SKIP_SMUDGE="1")

    def execute(
        self,
        command: Sequence[str],
        folder: Path,
        seconds: float,
        stdout: Path | None = None,
        access: Allowance | None = None,
        caps: Caps = CAPS,
    ) -> Finished:
        """Run code that an agent may have written."""
        output = self.log.folder / COMMANDS_LOG
        start = size_of(output)
        with output.open("a", errors="replace") as file:
            file.write(f"$ {command[2] if command[0] == 'sh' else command[0]}\n")
        try:
            with self.shell.enter(self.workdir(folder), access) as entered:
                return run_to_end(command, entered.place, output, seconds, stdout, caps=caps)
        finally:
            self.log.secrets.redact(output, start)


def checkouts_of(repository: Repository, run: Run) -> Path:
    """Outside the repository, where no tool finds the user's files by looking upward."""
    parent = cache_folder().resolve() / "checkouts"
    if parent.is_relative_to(repository.root):
        parent = Path(tempfile.gettempdir()).resolve()
    return parent / f"delegate-{run.owner}"
