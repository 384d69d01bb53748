"""A second agent, which can only read, judges the diff against the brief."""

import re
from dataclasses import replace

from delegate.harness.agents.agent import Agent
from delegate.harness.state.decisions import NextStep, end_at, end_of_patience, go
from delegate.harness.state.run import Run
from delegate.harness.terms import summary
from delegate.harness.terms.brief import Brief
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import DelegateError
from delegate.runtime.templates import render

MAX_DIFF_CHARACTERS = 100_000
TRIES = 3

_VERDICT = re.compile(
    r"^\W*verdict\W+(approve|object)(?:ed|d|s)?\W*$", re.IGNORECASE | re.MULTILINE
)


def is_due(space: Workspace, brief: Brief) -> bool:
    return brief.settings.review and space.run.review.approved != snapshot.take(space).tree


def verdict_in(reply: str) -> str | None:
    """`approve` or `object`, from a line of its own. Never guessed from prose."""
    verdicts = {word.lower() for word in _VERDICT.findall(reply)}
    return verdicts.pop() if len(verdicts) == 1 else None


def carry_out(space: Workspace, brief: Brief, reviewer: Agent) -> NextStep:
    git, tree = space.repository.git, snapshot.back_up(space).tree
    diff = git.patch(space.run.base, tree, "--stat")
    task = render(
        "review.md",
        body=brief.body,
        follow_up=space.run.order.follow_up,
        objected=space.run.review.objected,
        result=summary.read_summary(space.worktree).sections.get("Result", ""),
        diff=diff[:MAX_DIFF_CHARACTERS].encode(errors="replace").decode(),
        is_cut=len(diff) > MAX_DIFF_CHARACTERS,
    )
    space.log.say("A second agent reviews the work")
    with reviewer:
        for _ in range(TRIES):
            if limit := reviewer.budget.exhausted():
                return end_at(limit, space.run)
            if (halt := reviewer.ask(task)) and halt.kind == "outage":
                return end_of_patience(halt, reviewer.budget.limits)
            reply = "" if halt else reviewer.last_words
            if verdict_in(reply) == "approve":
                return go("checking", replace(space.run.review, approved=tree))
            if verdict_in(reply) == "object":
                space.log.say("The reviewer objects.")
                return _send_back(space.run, reply)
    raise DelegateError(
        f"The reviewer gave no verdict in {TRIES} tries. To land without one: "
        f"delegate land {space.run.name}"
    )


def _send_back(run: Run, reply: str) -> NextStep:
    told = replace(
        run.conversation,
        prompt=render("objected.md", reply=reply),
        sent_back="The reviewer objects.",
        is_objection=True,
    )
    return go(
        "working", told, replace(run.review, objections=run.review.objections + 1, objected=reply)
    )
