"""A second agent, which can only read, judges the diff against the brief."""

import re

from delegate.harness.agents.agent import Agent
from delegate.harness.state.decisions import exhausted
from delegate.harness.state.job import Job
from delegate.harness.terms import summary
from delegate.harness.workspace import snapshot
from delegate.runtime.errors import DelegateError
from delegate.runtime.templates import render

MAX_DIFF_CHARACTERS = 100_000
TRIES = 3

_VERDICT = re.compile(
    r"^\W*verdict\W+(approve|object)(?:ed|d|s)?\W*$", re.IGNORECASE | re.MULTILINE
)


def is_due(job: Job) -> bool:
    return job.brief.terms.review and job.run.approved != snapshot.take(job).tree


def verdict_in(reply: str) -> str | None:
    """`approve` or `object`, from a line of its own. Never guessed from prose."""
    verdicts = {word.lower() for word in _VERDICT.findall(reply)}
    return verdicts.pop() if len(verdicts) == 1 else None


def carry_out(job: Job) -> None:
    git, tree = job.repository.git, snapshot.back_up(job).tree
    diff = git("diff-tree", "-r", "--patch", "--stat", job.run.base, tree)
    task = render(
        "review.md",
        body=job.brief.body,
        result=summary.read_summary(job.worktree).sections.get("Result", ""),
        diff=diff[:MAX_DIFF_CHARACTERS].encode(errors="replace").decode(),
        is_cut=len(diff) > MAX_DIFF_CHARACTERS,
    )
    job.say("A second agent reviews the work")
    with Agent(job, read_only=True) as reviewer:
        for _ in range(TRIES):
            if exhausted(job.run, job.limits, job.spent_by_batch()):
                return job.end_at_limit()
            reply = reviewer.ask(task)
            if verdict_in(reply) == "approve":
                return job.journal.record(phase="checking", approved=tree)
            if verdict_in(reply) == "object":
                job.journal.record(
                    phase="working",
                    objections=job.run.objections + 1,
                    prompt=render("objected.md", reply=job.secrets.hide(reply)),
                    sent_back="The reviewer objects.",
                    is_objection=True,
                )
                return job.say("The reviewer objects.")
    raise DelegateError(
        f"The reviewer gave no verdict in {TRIES} tries. To land without one: "
        f"delegate land {job.run.name}"
    )
