"""Finding work on the base that someone else put there: by a merge, a rebase or a squash."""

import re

from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Run, ref_of_base
from delegate.runtime.git import Git


def merged_as(repository: Repository, run: Run) -> str | None:
    """For a run that waits for a person, the commit that has brought its work, if one has."""
    if run.outcome not in ("ready", "proposed") or not run.landing.commit:
        return None
    refs = dict.fromkeys([run.base_ref, ref_of_base(run.branch, None)])
    found = (arrival(repository.git, run.landing.commit, run.landing.summary, ref) for ref in refs)
    return next(filter(None, found), None)


def arrival(git: Git, commit: str, summary: str | None, base: str) -> str | None:
    """A rewritten commit is known by its summary's figures, which no other run has."""
    if not summary or not (there := git.text(base, summary)):
        return None
    if git.is_ancestor(commit, base):
        return commit
    is_same = _figures(there) == _figures(git.text(commit, summary) or "")
    return git.last_change(base, summary) if is_same else None


def _figures(summary: str) -> list[str]:
    return re.findall(r"\w+", summary.partition("\n---")[0])
