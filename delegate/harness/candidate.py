"""Building the one commit that may land: the agent's work on the base as it now stands."""

import hashlib
import itertools
import re
from dataclasses import dataclass

from delegate.harness import checks, guards, snapshot, worktree, writeup
from delegate.harness.checks import Rejection
from delegate.harness.job import Job
from delegate.harness.repository import SUMMARIES
from delegate.harness.summary import Summary
from delegate.runtime.git import Git
from delegate.runtime.output import plain
from delegate.runtime.templates import listed

MAX_SUBJECT = 72


@dataclass(frozen=True)
class Candidate:
    """A commit that passed every guard, hook and check."""

    commit: str
    digest: str
    summary_path: str


@dataclass(frozen=True)
class Conflict:
    tree: str
    """The merge, with markers in the files that conflict."""
    tip: str
    rejection: Rejection


def build(job: Job, summary: Summary) -> Candidate | Conflict | Rejection:
    git, tip = job.repository.git, job.repository.tip(job.run.branch)
    _follow_agents_merge(job, tip)
    work = snapshot.back_up(job)
    merged = tip if job.run.summary_only else _merge(job, work, tip)
    if not isinstance(merged, str):
        return merged

    path = _free_summary_path(git, tip, job.run.name)
    outputs = worktree.outputs(job, work.tree)
    text = writeup.for_landing(job, summary, tip, git.changed(tip, merged), outputs)
    tree = _with_file(job, merged, path, text)
    lines = [] if job.run.summary_only else job.checks
    digest = hashlib.sha256(repr([tip, tree, job.config.setup, lines]).encode()).hexdigest()
    if digest == job.run.checked and job.run.commit:
        return Candidate(job.run.commit, digest, path)

    commit = checks.commit_and_check(job, tree, tip, _message(job, path), lines)
    if isinstance(commit, Rejection):
        if not outputs:
            return commit
        hint = f" git ignores {listed(outputs, 10)}, so the commit lacks what is there."
        return Rejection(commit.reason + hint, commit.evidence)
    # A hook may have changed what was committed.
    if found := guards.objections(git, tip, commit, job.bounds, but=path):
        return Rejection(" ".join(["After the commit hooks ran:", *found]))
    git("update-ref", job.ref("checked"), commit)
    return Candidate(commit, digest, path)


def _follow_agents_merge(job: Job, tip: str) -> None:
    """If the agent merged or rebased on the base, its files derive from that newer commit."""
    git = job.git_in(job.worktree)
    met = git.ask("merge-base", "HEAD", tip)
    if met and met != job.run.base and git.is_ancestor(job.run.base, met):
        job.journal.record(base=met)


def _merge(job: Job, work: snapshot.Snapshot, tip: str) -> str | Conflict | Rejection:
    if found := _unfit_for_git(job, work):
        return Rejection(" ".join(found))
    git, base = job.repository.git, job.run.base
    # Both sides hang from the recorded base, so a rewritten history changes nothing.
    ours = git.commit_tree(work.tree, [base], "The agent's work")
    theirs = git.commit_tree(f"{tip}^{{tree}}", [base], "The base as it now stands")
    result = git.attempt("merge-tree", "--write-tree", "--name-only", "--messages", ours, theirs)
    tree, _, report = result.stdout.partition("\n")
    if not tree:
        return Rejection("git could not merge the work with the base.", result.stderr)
    if result.returncode:
        files, _, messages = report.partition("\n\n")
        reason = (
            f"`{job.run.branch}` has moved, and conflicts with the work in "
            f"{listed(files.splitlines())}. The worktree now holds the merge, with conflict "
            "markers: the work's side comes first."
        )
        evidence = messages.replace(ours, "the work").replace(theirs, job.run.branch)
        return Conflict(tree, tip, Rejection(reason, evidence.strip()))
    found = guards.objections(git, tip, tree, job.bounds)
    return Rejection(" ".join(found)) if found else tree


def _unfit_for_git(job: Job, work: snapshot.Snapshot) -> list[str]:
    kinds = {
        f"are over the limit of {job.config.max_file_mb:g} MB a file": work.too_large,
        "are git repositories of their own": work.repositories,
    }
    return [
        f"These {kind}, so they must be removed or ignored: {listed(paths)}."
        for kind, paths in kinds.items()
        if paths
    ]


def _free_summary_path(git: Git, tip: str, name: str) -> str:
    """`NAME.md`, then `NAME.2.md` and on. No name has a dot, so these are never another's."""
    suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    paths = (f"{SUMMARIES}/{name}{suffix}.md" for suffix in suffixes)
    return next(path for path in paths if not git.resolve(f"{tip}:{path}"))


def _with_file(job: Job, tree: str, path: str, text: str) -> str:
    with snapshot.scratch_index(job, job.repository.git, tree) as git:
        blob = git("hash-object", "-w", "--stdin", stdin=text)
        git("update-index", "--add", "--cacheinfo", "100644", blob, path)
        return git("write-tree")


def _message(job: Job, summary_path: str) -> str:
    heading = re.match(r"\s*#+ +(.+)", job.brief.body)
    subject = plain(heading[1]).strip() if heading else f"Carry out {job.run.name}"
    if job.run.summary_only or job.rehearsal:
        subject = f"{'Rehearse' if job.rehearsal else 'Keep the summary of'} {job.run.name}"
    if len(subject) > MAX_SUBJECT:
        subject = subject[: MAX_SUBJECT - 1] + "…"
    return f"{subject}\n\nBrief: {writeup.brief_path(job)}\nSummary: {summary_path}\n"
