"""What comes next for a run, as pure functions of what is known."""

import math
import time
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar

from delegate.harness.config import Limits
from delegate.harness.state.run import Outcome, Phase, Run, RunPart
from delegate.harness.terms.summary import Summary
from delegate.runtime.output import duration
from delegate.runtime.templates import render

P = TypeVar("P", bound=RunPart)


@dataclass(frozen=True)
class Allowed:
    """How far one command may take a run."""

    agent: bool = True
    landing: bool = True
    doubts: bool = False
    """Whether to land work that only a person may land."""


@dataclass(frozen=True)
class NextStep:
    """What a step returns. The runner writes it to the journal, all in one line."""

    phase: Phase | None = None
    """None stays in the same phase."""
    parts: tuple[RunPart, ...] = ()
    """The parts of the run that change with it."""
    outcome: Outcome | None = None
    reason: str = ""
    raise_with: str = ""
    is_rejection: bool = False

    def part(self, present: P) -> P:
        """What this step makes of one part of the run."""
        return next(
            (new for new in reversed(self.parts) if isinstance(new, type(present))), present
        )


def go(phase: Phase, *parts: RunPart) -> NextStep:
    return NextStep(phase, parts)


def end(outcome: Outcome, reason: str) -> NextStep:
    return NextStep(outcome=outcome, reason=reason)


def resume(
    run: Run, reason: str, prompt: str, phase: Phase = "working", *parts: RunPart
) -> NextStep:
    """Send the agent back to work, at the price of a resume."""
    told = replace(run.conversation, prompt=prompt, is_resume=True, sent_back=reason)
    return go(phase, told, *parts)


@dataclass(frozen=True)
class Halt:
    """Why a turn ended other than by the agent's own choice."""

    kind: Literal["limit", "outage", "refused", "mishap", "trailed off"]
    """A mishap may pass: a stall, a loop or a crashed agent."""
    reason: str = ""
    retry_at: float | None = None
    """For an outage, when the provider says that it will be over."""


def after_turn(run: Run, halt: Halt | None, summary: Summary) -> NextStep:
    undelivered = run.conversation.prompt
    if halt and halt.kind == "limit":
        return go("working")  # The next turn finds the limit spent.
    if halt:
        return resume(run, halt.reason, undelivered or render("mishap.md", reason=halt.reason))
    if reason := " ".join(summary.problems):
        prompt = render("unfinished.md", reason=reason, is_idea=run.order.role == "idea")
        return resume(run, reason, undelivered or prompt)
    if summary.status == "done":
        return go("checking", replace(run.conversation, sent_back=""))
    if summary.status == "partial":
        return end("partial", "The agent reports that only part of the work is done.")
    return end("blocked", "The agent reports that it is blocked.")


class Limit(NamedTuple):
    name: str
    spent: float
    value: float


def exhausted(run: Run, limits: Limits, spent_by_batch: float) -> Limit | None:
    """The limit that forbids further work."""
    # A guess at the price of the user's own machine binds only a limit that they chose.
    exempt = 0 if "cost" in limits.model_fields_set else run.spending.local_cost
    binding = [
        Limit("cost", run.spending.cost - exempt, limits.cost),
        Limit("total_cost", spent_by_batch, limits.total_cost or math.inf),
        Limit("minutes", run.spending.seconds / 60, limits.minutes),
    ]
    if run.conversation.is_resume:
        binding.append(Limit("resumes", run.spending.resumes, limits.resumes))
    if run.conversation.is_objection:
        binding.append(Limit("reviews", run.review.objections - 1, limits.reviews))
    return next((limit for limit in binding if limit.spent >= limit.value), None)


def end_at(limit: Limit, run: Run) -> NextStep:
    reason = f"The limit on {limit.name} ({limit.value:g}) is reached."
    if run.conversation.is_resume or run.conversation.is_objection:
        reason += f" {run.conversation.sent_back}"
    if "cost" in limit.name and run.spending.is_estimate:
        reason += " That rests on a high estimate. `[prices]` in delegate.toml states a price."
    higher = math.ceil(max(2 * limit.spent, limit.spent + 1))
    flag = f"--{limit.name.replace('_', '-')} {higher}"
    return NextStep(outcome="limit", reason=reason, raise_with=flag)


def end_of_patience(halt: Halt, limits: Limits) -> NextStep:
    """For an outage that outlasts its limit."""
    left = (halt.retry_at or 0) - time.time()
    reason = f"The limit on outage_minutes ({limits.outage_minutes:g}) is reached. {halt.reason}"
    if left > 0:
        reason += f" The provider asks for {duration(left)} more."
    higher = math.ceil(2 * limits.outage_minutes + max(left, 0) / 60 + 1)
    return NextStep(outcome="limit", reason=reason, raise_with=f"--outage-minutes {higher}")
