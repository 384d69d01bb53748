"""The summary that a run leaves: the harness's figures, the agent's words, what was verified."""

import re
from pathlib import Path

import yaml

from delegate.harness.gate import study
from delegate.harness.gate.merge import Merged
from delegate.harness.state.job import Job
from delegate.harness.state.repository import OPEN_SUMMARIES
from delegate.harness.terms.summary import SECTIONS, Summary, read_summary
from delegate.harness.workspace import worktree
from delegate.runtime.files import write_atomically
from delegate.runtime.output import plain
from delegate.runtime.templates import render


def for_landing(job: Job, summary: Summary, merged: Merged, outputs: list[str]) -> str:
    """Written before the checks, as part of the commit. It lands only if what it says is true."""
    changed = job.repository.git.changed(merged.tip, merged.tree)
    metric = job.brief.terms.metric
    commands = " ".join([*job.checks, metric.run if metric else ""])
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    return _render(
        job,
        summary,
        status=summary.status or "none",
        base=merged.tip,
        is_approved=job.run.approved == merged.work,
        findings=_findings(job, None if job.run.summary_only else merged.tree),
        landing=True,
        changed=changed,
        named_by_checks=[path for path in changed if path in words],
        outputs=outputs,
        outputs_folder=job.repository.relative(worktree.outputs_folder(job)),
    )


def write_open(job: Job) -> None:
    """Leave the summary of a run that has ended without landing."""
    summary = read_summary(job.worktree, "" if job.run.session else job.run.stale_summary)
    text = _render(
        job,
        summary,
        status=str(job.run.outcome),
        base=job.run.base,
        landing=False,
        findings=_findings(job, None),
    )
    write_atomically(open_path(job), text)


def open_path(job: Job) -> Path:
    return job.repository.root / OPEN_SUMMARIES / f"{job.run.name}.md"


def brief_path(job: Job) -> str:
    """A path outside the repository means nothing to its other readers."""
    path = Path(job.run.brief)
    return plain(path.name if path.is_absolute() else job.run.brief)


def _findings(job: Job, landing: str | None) -> list[str]:
    return [*filter(None, [job.run.finding, job.run.rivals]), *study.findings(job, landing)]


def _render(job: Job, summary: Summary, status: str, base: str, **values: object) -> str:
    run = job.run
    front = {
        "brief": brief_path(job),
        "status": status,
        "base": base,
        "model": run.used_model or job.model,
        "resumes": run.resumes,
        "tokens": run.tokens,
        "cost": round(run.cost, 4),
        "minutes": round(run.seconds / 60, 2),
    }
    text = render(
        "summary.md",
        front_matter=yaml.safe_dump(front, sort_keys=False, allow_unicode=True).strip(),
        sections={name: summary.sections.get(name) for name in SECTIONS},
        job=job,
        run=run,
        **values,
    )
    return plain(job.secrets.hide(text))
