"""Finding work on the base that someone else put there: by a merge, a rebase or a squash."""

import re
from dataclasses import replace

from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Run, Status, ref_of_base
from delegate.runtime.git import Git


def as_merged(repository: Repository, run: Run) -> Run | None:
    """A run that nobody is working on, as it stands if its work has reached the base."""
    if run.outcome is None or run.is_over:
        return None
    sent, checked = run.proposal, run.landing
    offers = [checked] if run.outcome in ("ready", "proposed") else []
    offers.append(replace(checked, commit=sent.pushed, onto=sent.onto, summary=sent.summary))
    for offer in filter(lambda each: each.commit, offers):
        for base in dict.fromkeys([run.base_ref, ref_of_base(run.branch, None)]):
            if commit := arrival(repository.git, str(offer.commit), offer.summary, base):
                landed, proposal = Status("clearing", "landed"), replace(sent, merged_as=commit)
                return replace(run, status=landed, landing=offer, proposal=proposal)
    return None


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
