"""Making and checking the commits that may land: one, or for a study, one for each stage."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate.harness.gate import checks, writeup
from delegate.harness.gate.checks import Rejection
from delegate.harness.gate.merge import Merged
from delegate.harness.state.job import Job
from delegate.harness.state.repository import SUMMARIES
from delegate.harness.terms import guards
from delegate.harness.terms.summary import Summary
from delegate.harness.workspace import snapshot, worktree
from delegate.research.layout import STATUS, THEORIES
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.git import Git
from delegate.runtime.output import plain
from delegate.runtime.templates import listed

MAX_SUBJECT = 72


def build(job: Job, merged: Merged, summary: Summary) -> None:
    """Record, as the run's commit, one that passed every guard, hook and check."""
    git, run = job.repository.git, job.run
    path = _free_summary_path(git, merged.tip, run.lands_as or run.name)
    outputs = worktree.outputs(job, merged.work)
    text = writeup.for_landing(job, summary, merged, outputs)
    lines = [] if run.summary_only else job.checks
    ingredients = [merged.tip, merged.tree, text, run.study_commits, job.config.setup, lines]
    digest = hashlib.sha256(repr(ingredients).encode()).hexdigest()
    if digest == run.checked:
        return

    with _checkout(job, merged, lines) as folder:
        tree, message = merged.tree, _message(job, _subject(job), path)
        if run.study_commits and not run.summary_only:
            _commit_stages(job, folder, merged)
            tree, message = "HEAD", _message(job, f"Add the summary of {run.name}", path)
        own = {path: text} | _status_page(job, folder)
        tree = _with_files(job, job.git_in(folder)("rev-parse", f"{tree}^{{tree}}"), own)
        commit = _commit(job, folder, tree, message, own=list(own))
        checks.run_checks(job, folder, lines, merged.tip)
    git("update-ref", job.ref("checked"), commit)
    job.journal.record(commit=commit, onto=merged.tip, checked=digest, summary=path)


def build_for_study(job: Job, merged: Merged) -> str:
    """The checked commit on which the study is to run."""
    with _checkout(job, merged, job.checks) as folder:
        head = _commit_stages(job, folder, merged)
        checks.run_checks(job, folder, job.checks, merged.tip)
    job.repository.git("update-ref", job.ref("studied"), head)
    return head


@contextmanager
def _checkout(job: Job, merged: Merged, lines: list[str]) -> Iterator[Path]:
    try:
        with checks.clean_checkout(job, merged.tip, "checks") as folder:
            job.git_in(folder)("read-tree", "--reset", "-u", merged.tree)
            if lines or checks.has_commit_hooks(job):
                checks.set_up(job, folder)
            yield folder
    except Rejection as rejection:
        if outputs := worktree.outputs(job, merged.work):
            rejection.reason += f" git ignores {listed(outputs, 10)}, which the commit thus lacks."
        raise


def _commit(job: Job, folder: Path, tree: str, message: str, own: list[str]) -> str:
    commit = checks.commit(job, folder, tree, message)
    if found := guards.objections(job.repository.git, tree, commit, job.bounds, but=own):
        raise Rejection(" ".join(["After the commit hooks ran:", *found]))
    return commit


def _commit_stages(job: Job, folder: Path, merged: Merged) -> str:
    """The code, and then each registration and set of records, in the order that they were made."""
    git = job.git_in(folder)
    head = _commit(job, folder, merged.tree, _message(job, _subject(job)), own=[])
    for original in job.run.study_commits:
        with snapshot.scratch_index(job, git, head) as private:
            applied = private.attempt("read-tree", "-m", "-i", f"{original}^", original)
            if applied.returncode:
                raise DelegateError(
                    f"The study {job.brief.terms.study} was changed on {job.run.branch} while this "
                    "run worked on it, and records cannot be merged. Start over with --again."
                )
            tree = private("write-tree")
        # Made by delegate alone, under these hooks, and chained by hashes that none may rewrite.
        git("read-tree", "--reset", "-u", tree)
        git("-c", "core.hooksPath=/dev/null", "commit", "--quiet", "--allow-empty", "-C", original)
        head = git("rev-parse", "HEAD")
    return head


def _status_page(job: Job, folder: Path) -> dict[str, str]:
    """Made at each landing and by no agent, so that parallel briefs never conflict over it."""
    if not (folder / THEORIES).is_dir():
        return {}
    from delegate.research.status import render_status

    try:
        page = render_status(folder)
    except InputError as error:
        raise Rejection(f"{STATUS} cannot be made: {error}") from error
    return {STATUS: page} if page else {}


def _free_summary_path(git: Git, tip: str, name: str) -> str:
    """`NAME.md`, then `NAME.2.md` and on. No name has a dot, so these are never another's."""
    suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    paths = (f"{SUMMARIES}/{name}{suffix}.md" for suffix in suffixes)
    return next(path for path in paths if not git.resolve(f"{tip}:{path}"))


def _with_files(job: Job, tree: str, files: dict[str, str]) -> str:
    with snapshot.scratch_index(job, job.repository.git, tree) as git:
        for path, text in files.items():
            blob = git("hash-object", "-w", "--stdin", stdin=text)
            git("update-index", "--add", "--cacheinfo", "100644", blob, path)
        return git("write-tree")


def _subject(job: Job) -> str:
    if job.run.summary_only or job.rehearsal:
        return f"{'Rehearse' if job.rehearsal else 'Keep the summary of'} {job.run.name}"
    heading = re.match(r"\s*#+ +(.+)", job.brief.body)
    return plain(heading[1]).strip() if heading else f"Carry out {job.run.name}"


def _message(job: Job, subject: str, summary_path: str | None = None) -> str:
    if len(subject) > MAX_SUBJECT:
        subject = subject[: MAX_SUBJECT - 1] + "…"
    trailer = f"Summary: {summary_path}\n" if summary_path else ""
    return f"{subject}\n\nBrief: {writeup.brief_path(job)}\n{trailer}"
