"""What follows a rejection. The agent pays a resume only for a failure that it may have caused."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from delegate.harness.gate import merge, writeup
from delegate.harness.gate.candidate import Candidate
from delegate.harness.gate.merge import Conflict, Merged
from delegate.harness.gate.rejection import GateStage, Overrun, Rejection
from delegate.harness.state.decisions import Limit, NextStep, end, end_at, go, resume
from delegate.harness.state.ledger import read_ledger
from delegate.harness.state.run import Setback
from delegate.harness.terms import summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import worktree
from delegate.harness.workspace.space import Workspace
from delegate.runtime import hashing
from delegate.runtime.templates import code, render

# How much of it a person is shown. The agent and `delegate logs` get more.
EVIDENCE_LINES = 12
MESSAGE_TRIES = 3
# What differs between two runs of one failure: times, ids, line numbers, and what passed.
_INCIDENTAL = re.compile(
    r"/tmp/\S+|\b(0x)?[0-9a-f]{7,}\b|\d+([.:]\d+)+|\b\d+ ?(m?s|%|passed|passing|items?)(?!\w)"
    r"|(Ran|running|line|collected) \d+|:\d+|\(\d+\)|[.=_-]{2,}|\s+"
)


def after(space: Workspace, terms: Terms, rejection: Rejection, has_agent: bool) -> NextStep:
    """Send the work back to the agent with the evidence, or wait for a person."""
    run, told = space.run, _for_a_person(rejection.reason, rejection)
    if rejection.stage and rejection.stage.kind == "message hook":
        return _ask_for_a_subject(space, rejection, has_agent)
    if run.order.summary_only or terms.is_rehearsal:
        return end("failed", told)
    space.log.say(told)
    if isinstance(rejection, Conflict):
        prompt = render(rejection.template, rejection=rejection)
        return _onto(space, rejection.merged, resume(run, told, prompt))
    on_base = _failure_on_base(space, terms, rejection.stage) if rejection.stage else ""
    if run.order.role == "idea" and on_base == _digest(rejection):
        return _wait(f"It fails on `{run.branch}` too. {told}", replace(run.setback, probed=""))
    is_final = run.order.role == "idea" and not _may_repair(space, rejection)
    if is_final or (run.order.role and isinstance(rejection, Overrun)):
        # In a campaign, a second try would be a second chance.
        return NextStep(outcome="failed", reason=told, is_rejection=True)
    spent = Limit("study_minutes", run.study.seconds / 60, terms.limits.study_minutes)
    if isinstance(rejection, Overrun) and spent.spent >= spent.value:
        return replace(end_at(spent, run), reason=told)  # No change of the agent's could help.
    if on_base:
        step = _when_the_base_fails_too(space, rejection, on_base, has_agent)
    else:
        step = resume(run, told, render(rejection.template, rejection=rejection))
    # The agent must see the files on which the work failed.
    return with_newest_base(space, step) if has_agent and not step.outcome else step


def _may_repair(space: Workspace, rejection: Rejection) -> bool:
    """A confirmed gain is too rare to lose to a failing check. The repair is confirmed again."""
    ledger = read_ledger(space.repository, str(space.run.order.campaign))
    return bool(rejection.stage) and ledger.idea(space.run.name).is_confirmed


def with_newest_base(space: Workspace, step: NextStep) -> NextStep:
    """`step`, which leads to the agent, by way of a merge if the base has moved."""
    if not (merged := merge.on_newest_base(space)):
        return step
    told = step.part(space.run.conversation)
    prompt = render(
        "moved.md",
        pending=told.prompt or render("interrupted.md"),
        branch=space.run.branch,
        arrivals=merge.arrivals(space, merged.tip),
    )
    return _onto(space, merged, go("working", *step.parts, replace(told, prompt=prompt)))


def _onto(space: Workspace, merged: Merged, step: NextStep) -> NextStep:
    # Ignored files, which no backup holds, where the base now has files of its own.
    added = space.repository.git.changed(merged.work, merged.tree, "--diff-filter=A")
    worktree.set_aside(space, [path for path in added if os.path.lexists(space.worktree / path)])
    return go("merging", *step.parts, replace(space.run.files, base=merged.tip, merged=merged.tree))


def _ask_for_a_subject(space: Workspace, rejection: Rejection, has_agent: bool) -> NextStep:
    setback = space.run.setback
    if not has_agent or setback.messages >= MESSAGE_TRIES:
        cure = (
            f"{rejection.reason} A line `Subject: TEXT` under the status in {summary.FILE} sets "
            "that. If the hook wants more, change the hook."
        )
        return _wait(_for_a_person(cure, rejection), replace(setback, messages=0))
    space.log.say(_for_a_person(rejection.reason, rejection))
    told = replace(space.run.conversation, prompt=render("subject.md", rejection=rejection))
    return go("working", told, replace(setback, messages=setback.messages + 1))


def _when_the_base_fails_too(
    space: Workspace, rejection: Rejection, on_base: str, has_agent: bool
) -> NextStep:
    run, now = space.run, _digest(rejection)
    tip = space.repository.tip_of(run)[:10]
    where = f"It also fails on `{run.branch}` ({tip}), without the agent's work"
    brief, culprit = writeup.brief_path(run), "the base"
    if not space.repository.git.resolve(f"{run.base_ref}:{brief}"):
        where, culprit = f"{where} but with {code(brief)}", "the base or that brief"
    told = _for_a_person(f"{rejection.reason} {where}.", rejection)
    prompt = render("base-fails.md", rejection=rejection, is_alike=now == on_base)
    if not has_agent:
        return resume(run, told, prompt)
    if on_base != run.setback.told:
        first = replace(run.conversation, prompt=prompt, sent_back=told)
        return go("working", first, replace(run.setback, told=on_base))
    if now == on_base:
        cause = f"{rejection.reason} {where}, so {culprit} is the cause. The agent did not fix it."
        return _wait(_for_a_person(cause, rejection), replace(run.setback, probed=""))
    return resume(run, told, prompt)


def _wait(reason: str, setback: Setback) -> NextStep:
    """The same command then checks the work again, and needs no agent if it passes."""
    return NextStep("checking", (setback,), "blocked", reason)


def _failure_on_base(space: Workspace, terms: Terms, stage: GateStage) -> str:
    """A digest of how `stage` fails on a commit that holds no work. Empty if it does not."""
    tip = space.repository.tip_of(space.run)
    probed = hashing.of_value(
        [tip, *stage, terms.brief.digest, terms.config.setup, terms.limits.check_minutes]
    )
    if space.run.setback.probed != probed:
        space.log.say(f"Trying the same on {space.run.branch}, without the work")
        failure = _try_on_base(space, terms, stage, tip)
        on_base = _digest(failure) if failure and failure.stage == stage else ""
        space.log.record(replace(space.run.setback, probed=probed, on_base=on_base))
    return space.run.setback.on_base


def _try_on_base(space: Workspace, terms: Terms, stage: GateStage, tip: str) -> Rejection | None:
    tree, written = space.repository.git.tree_of(tip), summary.read_summary(space.worktree)
    wordless = replace(written, sections=dict.fromkeys(summary.SECTIONS, "None."))
    candidate = Candidate(space, terms, Merged(tip, tree, tree), wordless)
    # The earlier checks may build what this one needs.
    lines = terms.checks[: terms.checks.index(stage.line) + 1] if stage.kind == "check" else []
    try:
        with candidate.trial(tree) as folder:
            for line in lines[:-1]:
                with suppress(Rejection):
                    candidate.checker.check(folder, [line], tip)
            candidate.checker.check(folder, lines[-1:], tip)
    except Rejection as failure:
        return failure
    return None


def _digest(failure: Rejection) -> str:
    return hashing.of_value(
        [failure.stage, failure.exit_code, _INCIDENTAL.sub("", failure.evidence)]
    )


def _for_a_person(reason: str, rejection: Rejection) -> str:
    return "\n".join([reason, *rejection.evidence.splitlines()[-EVIDENCE_LINES:]])
