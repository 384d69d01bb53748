"""What comes next for a run, as pure functions of what is known."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from delegate.harness.config import Limits
from delegate.harness.state.journal import Run
from delegate.harness.terms.summary import Summary


@dataclass(frozen=True)
class Halt:
    """Why a turn ended other than by the agent's own choice."""

    kind: Literal["limit", "refused", "mishap", "trailed off"]
    """A mishap may pass: a stall, a loop, a crashed server, an overloaded provider."""
    reason: str = ""


@dataclass(frozen=True)
class Verdict:
    next: Literal["check", "resume", "partial", "blocked", "limit", "refused"]
    reason: str = ""


def after_turn(halt: Halt | None, summary: Summary) -> Verdict:
    if halt and halt.kind != "trailed off":
        return Verdict("resume" if halt.kind == "mishap" else halt.kind, halt.reason)
    if summary.problems:
        return Verdict("resume", " ".join(summary.problems))
    if summary.status == "done":
        return Verdict("check")
    if summary.status == "partial":
        return Verdict("partial", "The agent reports that only part of the work is done.")
    return Verdict("blocked", "The agent reports that it is blocked.")


class Limit(NamedTuple):
    name: str
    spent: float
    value: float


def exhausted(run: Run, limits: Limits, spent_by_batch: float) -> Limit | None:
    """The limit that forbids further work."""
    binding = [
        Limit("cost", run.cost, limits.cost),
        Limit("total_cost", spent_by_batch, limits.total_cost or math.inf),
        Limit("minutes", run.seconds / 60, limits.minutes),
    ]
    if run.is_resume:
        binding.append(Limit("resumes", run.resumes, limits.resumes))
    if run.is_objection:
        binding.append(Limit("reviews", run.objections - 1, limits.reviews))
    return next((limit for limit in binding if limit.spent >= limit.value), None)
