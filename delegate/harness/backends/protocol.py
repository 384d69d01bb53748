"""The interface behind which every agent stands."""

import shlex
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from delegate.harness.backends.events import Event
from delegate.harness.config import Config, Price
from delegate.harness.isolation.planting import plant_file
from delegate.harness.isolation.shell import Allowance, Entered
from delegate.harness.state.log import Log
from delegate.harness.terms.terms import Staff
from delegate.runtime.commands import DELEGATE

SESSIONS = ("opencode", "sessions")
"""In a run's folder, where agents keep their conversations."""


Attach = Callable[[Path, Path, str, bool], int]
"""Hands the terminal to a session, given its run's folder and worktree and if the run is live."""


@dataclass(frozen=True)
class Posting:
    """All that starting an agent takes."""

    staff: Staff
    is_reviewer: bool
    orders: str
    """What every request to the model must hold, even after the conversation is compacted."""
    worktree: Path
    private: Path
    """A folder of its own."""
    checkout: Path | None
    """The user's, whose settings for the agent apply. None in a rehearsal."""
    user: Mapping[str, str]
    """The variables by which the agent's settings and keys are found."""
    config: Config
    is_confined: bool
    log: Log
    enter: Callable[[Allowance], Entered]
    """Opens the sandbox, with what the agent needs beyond the run's own."""


class Backend(Protocol):
    """An agent that is running. Each method raises `AgentError` if it has died."""

    def open_session(self, earlier: str | None) -> str:
        """Go on with `earlier` if the agent still has it, and otherwise begin a new one."""

    def prompt(self, text: str) -> None:
        """Begin a turn, which ends with an `Ended`."""

    def steer(self, text: str) -> bool:
        """Add to the turn that is under way. False if the text must wait for the next."""

    def poll(self, seconds: float) -> list[Event]:
        """What has happened, after waiting up to `seconds` for anything to."""

    def cancel(self) -> list[Event]:
        """End the turn, and any command of it. Returns what happened meanwhile."""

    def booked_cost(self) -> float:
        """Of all its sessions, by its own books, which a crash of ours does not cut short."""

    def price_of(self, model: str) -> Price | None:
        """If the agent's settings give one."""

    @property
    def is_usable(self) -> bool:
        """Whether it can take another turn, or must be started again."""


class Driver(Protocol):
    """A kind of agent."""

    ADVICE: str
    """For a user whose model or key was refused."""

    def require_program(self, agent: str) -> str:
        """Says which was found, or raises `SetupError`."""

    def require_model(self, staff: Staff, checkout: Path, config: Config) -> None:
        """Raises if it has no key, or no way to its model."""

    def start(self, posting: Posting, stack: ExitStack) -> Backend:
        """Closing `stack` ends the agent, and all that it started."""

    @property
    def attach(self) -> Attach | None:
        """None if no other program can join its conversation."""


def with_delegate(folder: Path) -> Path:
    """A folder in `folder` that has this command. It goes last on PATH, after a worktree's own."""
    plant_file(folder, "bin/delegate", f'#!/bin/sh\nexec {shlex.join(DELEGATE)} "$@"\n', 0o700)
    return folder / "bin"
