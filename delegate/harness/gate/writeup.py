"""The summary that a run leaves: the harness's figures, the agent's words, what was verified."""

import json
import math
import re
from pathlib import Path

import yaml

from delegate.harness.config import OPENCODE
from delegate.harness.gate import study
from delegate.harness.gate.merge import Merged
from delegate.harness.state.repository import OPEN_SUMMARIES
from delegate.harness.state.run import Run
from delegate.harness.terms import guards
from delegate.harness.terms.summary import SECTIONS, Summary, read_summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import worktree
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import BRIEFS
from delegate.runtime.files import write_atomically
from delegate.runtime.output import plain
from delegate.runtime.templates import listed, render


def for_landing(
    space: Workspace,
    terms: Terms,
    summary: Summary,
    merged: Merged,
    doubts: list[str],
    restored: list[str],
) -> str:
    """Written before the checks, as part of the commit. It lands only if what it says is true.

    `restored` names the files that steer the checks, and that the work changed.
    """
    changed = space.repository.git.changed(merged.tip, merged.tree)
    claim = terms.brief.settings.metric
    commands = " ".join([*terms.checks, claim.run if claim else ""])
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    return _render(
        space,
        terms,
        summary,
        status=summary.status or "none",
        base=merged.tip,
        is_approved=space.run.review.approved == merged.work,
        findings=_findings(space, terms, None if space.run.order.summary_only else merged.tree),
        landing=True,
        changed=changed,
        doubts=doubts,
        restored=restored,
        named_by_checks=[path for path in changed if path in words and path not in restored],
        left_out=left_out(merged),
        marked=guards.with_new_markers(space.repository.git, merged.tip, merged.tree),
        outputs=worktree.outputs(space, merged.work),
        outputs_folder=space.repository.relative(space.outputs),
    )


def left_out(merged: Merged) -> str:
    if not merged.caches:
        return ""
    return (
        f"Left out, as a tool made them: {listed(merged.caches)}. "
        "A line `!PATH` in `.gitignore` makes one land."
    )


def write_open(space: Workspace, terms: Terms) -> None:
    """Leave the summary of a run that has ended without landing."""
    run = space.run
    text = _render(
        space,
        terms,
        read_summary(space.worktree, "" if run.conversation.session else run.files.stale_summary),
        status=str(run.outcome),
        base=run.base,
        landing=False,
        doubts=run.landing.doubts if run.outcome == "ready" else [],
        findings=_findings(space, terms, None),
        worktree=space.repository.relative(space.worktree),
    )
    write_atomically(open_path(space), text)


def open_path(space: Workspace) -> Path:
    return space.repository.root / OPEN_SUMMARIES / f"{space.run.name}.md"


def brief_path(run: Run) -> str:
    """Where it is in the repository, or lands if it came from outside."""
    is_outside = Path(run.order.brief).is_absolute() or run.order.brief.startswith(".git/")
    return f"{BRIEFS}/{run.order.lands_as or run.name}.md" if is_outside else run.order.brief


def _findings(space: Workspace, terms: Terms, landing: str | None) -> list[str]:
    run, name = space.run, terms.brief.settings.study
    verdicts = study.findings(space.repository.git, run, name, landing) if name else []
    return [*filter(None, [run.measurement.finding, run.measurement.rivals]), *verdicts]


def _render(
    space: Workspace, terms: Terms, summary: Summary, status: str, base: str, **values: object
) -> str:
    run = space.run
    front = {
        "brief": plain(brief_path(run)),
        "status": status,
        "base": base,
        "model": run.conversation.used_model or terms.author.model,
        "resumes": run.spending.resumes,
        "tokens": run.spending.tokens,
        "cost": round(run.spending.cost, 4),
        "minutes": round(run.spending.seconds / 60, 2),
    }
    if terms.author.agent != OPENCODE:
        front["agent"] = terms.author.agent
    if run.spending.is_estimate:
        front["cost_is_estimate"] = True
    text = render(
        "summary.md",
        front_matter="\n".join(f"{key}: {_scalar(value)}" for key, value in front.items()),
        sections={name: summary.sections.get(name) for name in SECTIONS},
        terms=terms,
        run=run,
        **values,
    )
    return plain(space.log.secrets.hide(text))


def _scalar(value: object) -> str:
    """As formatters write YAML: on one line, and in double quotes if it needs any."""
    written = yaml.safe_dump([value], allow_unicode=True, width=math.inf)[2:].strip()
    return json.dumps(value, ensure_ascii=False) if written[0] in "'\"" else written
