"""What comes next for a run, as pure functions of what is known."""

from dataclasses import dataclass
from typing import Literal

from delegate.harness.config import Limits
from delegate.harness.journal import Run
from delegate.harness.summary import Summary


@dataclass(frozen=True)
class Halt:
    """Why a turn ended other than by the agent's own choice."""

    kind: Literal["limit", "refused", "mishap"]
    """A mishap may pass: a stall, a loop, a crashed server, an overloaded provider."""
    reason: str = ""


@dataclass(frozen=True)
class Verdict:
    next: Literal["check", "resume", "partial", "blocked", "limit", "refused"]
    reason: str = ""


def after_turn(halt: Halt | None, summary: Summary) -> Verdict:
    if halt:
        return Verdict("resume" if halt.kind == "mishap" else halt.kind, halt.reason)
    if summary.problems:
        return Verdict("resume", " ".join(summary.problems))
    if summary.status == "done":
        return Verdict("check")
    if summary.status == "partial":
        return Verdict("partial", "The agent reports that only part of the work is done.")
    return Verdict("blocked", "The agent reports that it is blocked.")


def exhausted(run: Run, limits: Limits) -> Literal["cost", "minutes", "resumes"] | None:
    """The limit that forbids further work."""
    if run.cost >= limits.cost:
        return "cost"
    if run.seconds >= limits.minutes * 60:
        return "minutes"
    if run.is_resume and run.resumes >= limits.resumes:
        return "resumes"
    return None
