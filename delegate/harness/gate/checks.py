"""Setup commands and checks, run by the harness itself in clean checkouts."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.gate.rejection import GateStage, Rejection
from delegate.harness.isolation import unlinking
from delegate.harness.isolation.proxy import refusal
from delegate.harness.isolation.shell import Allowance
from delegate.harness.isolation.walls import Walls
from delegate.harness.workspace import worktree
from delegate.harness.workspace.space import BASE_VARIABLE, CAPS, SANDBOXES, Workspace
from delegate.runtime import hashing
from delegate.runtime.files import remove_tree, write_atomically
from delegate.runtime.processes import Caps
from delegate.runtime.templates import code

QUICK_MINUTES = 0.5

_MAY_BE_THE_SANDBOX = re.compile(
    r"No such file|: not found|command not found|Read-only file|Connection refused|not set"
    r"|KeyError: '[A-Z_]+'"
)
_OF_THE_SANDBOX = (
    "It ran in the sandbox, without the user's own files, variables, services and virtualenv. Only "
    "the user can open one, with `readable`, `writable`, `pass_env` or `network` in delegate.toml."
)


@dataclass(frozen=True)
class Checker:
    """Runs a run's commands. One that fails raises a `Rejection`."""

    space: Workspace
    minutes: float
    """The most that one may take."""

    def set_up(self, folder: Path) -> None:
        for line in self.space.config.setup:
            self._run_line(GateStage("setup command", line), folder)

    def open_to_others(self, folder: Path) -> None:
        """Let commands of another checkout use what setup has made in this one."""
        private = self.space.workdir(folder).private
        write_atomically(
            links := private / "links.json", json.dumps(unlinking.links_in(folder, private))
        )
        command = [sys.executable, "-I", unlinking.__file__, str(links)]
        self.attempt(
            "Copying what setup linked to", command, folder, None, Allowance(Walls([links]))
        )

    def check(self, folder: Path, lines: Sequence[str], base: str) -> None:
        git = self.space.git_in(folder)
        head = git.id_of("HEAD")
        for line in lines:
            # No check may pass by what a hook or an earlier check rewrote.
            worktree.reset(self.space, folder, head)
            began = time.monotonic()
            self._run_line(
                GateStage("check", line), folder, Allowance(variables={BASE_VARIABLE: base})
            )
            if time.monotonic() - began < 60 * QUICK_MINUTES:
                self.mark_of_slowness(line).unlink(missing_ok=True)

    def mark_of_slowness(self, line: str) -> Path:
        """Exists for a check that was last seen to take longer than `QUICK_MINUTES`."""
        name = hashing.of_bytes(os.fsencode(line))[:16]
        return self.space.repository.git_folder / "delegate" / "slow-checks" / name

    def attempt(
        self,
        what: str,
        command: Sequence[str],
        folder: Path,
        stdout: Path | None = None,
        access: Allowance | None = None,
        stage: GateStage | None = None,
        caps: Caps = CAPS,
    ) -> None:
        known = len(self.space.run.remarks.refused)
        finished = self.space.execute(command, folder, self.minutes * 60, stdout, access, caps)
        if finished.output:
            self.space.log.say(finished.output, "output")
        # Few programs pass on what a proxy told them.
        notes = [*map(refusal, self.space.run.remarks.refused[known:])]
        if self.space.shell.policy.is_confined and _MAY_BE_THE_SANDBOX.search(finished.output):
            notes.append(_OF_THE_SANDBOX)
        evidence = "\n".join([finished.output, *notes]).strip()
        if finished.code is None:
            late = f"{what} did not finish within {self.minutes:g} minutes (`check_minutes`)."
            raise Rejection(late, evidence, None, stage)
        if finished.code:
            raise Rejection(
                f"{what} failed with exit code {finished.code}.", evidence, finished.code, stage
            )

    def _run_line(self, stage: GateStage, folder: Path, access: Allowance | None = None) -> None:
        kind, line = stage
        flags = "-ec" if "\n" in line.strip() else "-c"  # Each line of a script must succeed.
        self.space.log.say(f"Running the {kind} {code(line)}")
        self.attempt(f"The {kind} {code(line)}", ["sh", flags, line], folder, None, access, stage)


def check_out(space: Workspace, revision: str, purpose: str) -> Path:
    """A clean checkout, which stays until it is dropped or the run's process ends."""
    folder = space.checkouts / purpose
    space.checkouts.mkdir(mode=0o700, parents=True, exist_ok=True)
    worktree.add(space, folder, revision, "--detach")
    git = space.git_in(folder)
    git("read-tree", "--reset", "-u", revision)
    if git.is_set("core.sparseCheckout"):
        git("sparse-checkout", "disable")
    return folder


@contextmanager
def clean_checkout(space: Workspace, revision: str, purpose: str) -> Iterator[Path]:
    try:
        yield check_out(space, revision, purpose)
    finally:
        worktree.drop(space, space.checkouts / purpose)


def remove_clean_checkouts(space: Workspace) -> None:
    # git still lists those of a killed run whose cache has been emptied since.
    listed = space.repository.git.ask("worktree", "list", "--porcelain", "-z") or ""
    known = map(Path, re.findall("(?:^|\0)worktree ([^\0]+)", listed))
    own = {folder for folder in known if folder.parent.name == space.checkouts.name}
    for folder in own.union(space.checkouts.glob("*")):
        if folder.name != SANDBOXES:
            worktree.drop(space, folder)
    remove_tree(space.checkouts)
