"""What a new run is told of the one before it."""

from delegate.harness.diffs import diff_of
from delegate.harness.isolation.secrecy import text_of
from delegate.harness.state import overview
from delegate.harness.state.journal import BRIEF_SNAPSHOT
from delegate.harness.state.repository import Repository
from delegate.harness.terms import summary
from delegate.harness.terms.brief import Brief
from delegate.harness.terms.names import SUMMARIES
from delegate.runtime.templates import render

MAX_DIFF_CHARACTERS = 40_000


def account_of_earlier(repository: Repository, brief: Brief) -> str:
    """Empty for a brief's first run."""
    git, text = repository.git, brief.text
    journal = repository.latest(brief.name) or repository.winning_attempt(brief.name)
    if journal:
        has_landed = journal.run.outcome == "landed" and not journal.run.order.summary_only
        written = overview.summary_text(repository, journal) or text_of(
            journal.folder / summary.FILE
        )
        diff, text = (
            "\n".join(diff_of(repository, journal.run)),
            text_of(journal.folder / BRIEF_SNAPSHOT),
        )
    else:  # As in a fresh clone.
        path, has_landed = f"{SUMMARIES}/{brief.name}.md", True
        written = git.text("HEAD", path) or ""
        commit = git.last_change("HEAD", path)
        diff = git.patch(f"{commit}^", str(commit)) if written and git.resolve(f"{commit}^") else ""
    if not (written or diff):
        return ""
    return "\n" + render(
        "earlier.md",
        has_landed=has_landed,
        brief=None if text == brief.text else text,
        summary=written,
        diff=diff[:MAX_DIFF_CHARACTERS].encode(errors="replace").decode(),
        is_cut=len(diff) > MAX_DIFF_CHARACTERS,
    )
