"""One turn of the agent that does a run's work."""

from dataclasses import replace

from delegate.harness.agents.agent import Agent
from delegate.harness.state import inbox
from delegate.harness.state.decisions import NextStep, after_turn, end_at, end_of_patience, go
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace.space import Workspace


def one_turn(space: Workspace, terms: Terms, agent: Agent) -> NextStep:
    log = space.log
    if limit := agent.budget.exhausted():
        return end_at(limit, log.run)
    before = summary.stamp(space.worktree)
    halt = agent.take_turn()
    if halt and halt.kind == "outage":
        return end_of_patience(halt, terms.limits)
    if halt and halt.kind == "trailed off":
        # It may have stopped in mid-work, so a summary from an earlier turn proves nothing.
        log.record(replace(log.run.files, stale_summary=before))
        halt = None
    if halt is None and inbox.waiting(log.folder):
        return go("working")
    written = summary.read_summary(space.worktree, log.run.files.stale_summary)
    step = after_turn(log.run, halt, written)
    if reason := halt.reason if halt else " ".join(written.problems):
        log.say(reason)
    return step
