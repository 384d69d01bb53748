"""What comes next for a run, as pure functions of what is known."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from delegate.harness.config import Limits
from delegate.harness.state.journal import Outcome, Phase, Run
from delegate.harness.terms.summary import Summary


@dataclass(frozen=True)
class Allowed:
    """How far one command may take a run."""

    agent: bool = True
    landing: bool = True
    doubts: bool = False
    """Whether to land work that only a person may land."""


@dataclass(frozen=True)
class Next:
    """What a step returns. Only the runner writes it to the journal, all in one line."""

    phase: Phase | None
    outcome: Outcome | None
    changes: dict[str, Any]


def go(phase: Phase, **changes: Any) -> Next:
    return Next(phase, None, changes)


def end(outcome: Outcome, reason: str, **changes: Any) -> Next:
    return Next(None, outcome, {"reason": reason, **changes})


def resume(reason: str, prompt: str, phase: Phase = "working", **changes: Any) -> Next:
    return go(phase, prompt=prompt, is_resume=True, sent_back=reason, **changes)


@dataclass(frozen=True)
class Halt:
    """Why a turn ended other than by the agent's own choice."""

    kind: Literal["limit", "refused", "mishap", "trailed off"]
    """A mishap may pass: a stall, a loop, a crashed server, an overloaded provider."""
    reason: str = ""


@dataclass(frozen=True)
class NextStep:
    next: Literal["check", "resume", "partial", "blocked", "limit", "refused"]
    reason: str = ""


def after_turn(halt: Halt | None, summary: Summary) -> NextStep:
    if halt and halt.kind != "trailed off":
        return NextStep("resume" if halt.kind == "mishap" else halt.kind, halt.reason)
    if summary.problems:
        return NextStep("resume", " ".join(summary.problems))
    if summary.status == "done":
        return NextStep("check")
    if summary.status == "partial":
        return NextStep("partial", "The agent reports that only part of the work is done.")
    return NextStep("blocked", "The agent reports that it is blocked.")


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


def end_at(limit: Limit, run: Run) -> Next:
    higher = math.ceil(max(2 * limit.spent, limit.spent + 1))
    why = run.sent_back if run.is_resume or run.is_objection else ""
    reason = f"The limit on {limit.name} ({limit.value:g}) is reached. {why}".strip()
    return end("limit", reason, raise_with=f"--{limit.name.replace('_', '-')} {higher}")
