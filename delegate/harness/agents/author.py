"""One turn of the agent that does a run's work."""

from dataclasses import replace

from delegate.harness.agents.agent import Agent
from delegate.harness.state import inbox
from delegate.harness.state.decisions import NextStep, after_turn, end_at, go
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import shared
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import SetupError
from delegate.runtime.templates import render

_UNPRICED = "opencode has no price for this model, so the limit on cost does not bind."


def task(space: Workspace, terms: Terms) -> str:
    """The brief, and the rules that bind the agent."""
    git, base = space.repository.git, space.run.base
    return render(
        "task.md",
        terms=terms,
        worktree=space.worktree,
        is_confined=space.shell.policy.is_confined,
        docs=shared.index(terms.shared),
        tracked_docs=[name for name in terms.shared if git.resolve(f"{base}:{name}")],
        other_summary=summary.OTHER_FILE if git.resolve(f"{base}:{summary.FILE}") else None,
    )


def one_turn(space: Workspace, terms: Terms, agent: Agent) -> NextStep:
    log = space.log
    if limit := agent.budget.exhausted():
        return end_at(limit, log.run)
    before = summary.stamp(space.worktree)
    halt = agent.take_turn()
    if halt and halt.kind == "refused":
        model = terms.model or log.run.conversation.used_model or "The default model"
        raise SetupError(
            f"{model} cannot be used: {halt.reason}\n"
            "Put that right, and run the same command again. `opencode models` lists names, "
            "and `opencode auth login` sets a key."
        )
    if halt and halt.kind == "trailed off":
        # It may have stopped in mid-work, so a summary from an earlier turn proves nothing.
        log.record(replace(log.run.files, stale_summary=before))
        halt = None
    if log.run.spending.tokens and not log.run.spending.cost:
        log.warn(_UNPRICED)
    if halt is None and inbox.waiting(log.folder):
        return go("working")
    written = summary.read_summary(space.worktree, log.run.files.stale_summary)
    step = after_turn(log.run, halt, written)
    if reason := halt.reason if halt else " ".join(written.problems):
        log.say(reason)
    return step
