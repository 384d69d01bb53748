"""The briefs and summaries that bear on a theory."""

from collections.abc import Iterator
from pathlib import Path

from delegate.harness.state.repository import OPEN_SUMMARIES
from delegate.harness.terms.brief import load_brief
from delegate.harness.terms.names import SUMMARIES
from delegate.research.layout import BRIEFS
from delegate.runtime.errors import InputError


def related_work(root: Path, theory: str, studies: set[str]) -> Iterator[str]:
    """The briefs that name the theory's file or one of its `studies`, each with its summaries."""
    for path in sorted((root / BRIEFS).glob("*.md")):
        try:
            brief = load_brief(path)
        except InputError:
            continue
        if brief.settings.study in studies or f"theories/{theory}.md" in brief.body:
            yield f"{BRIEFS}/{path.name}"
            summaries = (f"{folder}/{brief.name}.md" for folder in (SUMMARIES, OPEN_SUMMARIES))
            yield from (summary for summary in summaries if (root / summary).exists())
