"""First drafts for people to edit: a study, its theory, and a brief for an open prediction."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from delegate.research.definition import source_of
from delegate.research.layout import THEORIES, folder_of, valid_id
from delegate.research.standing import TheoryStanding
from delegate.research.steps import COMMAND, kinds
from delegate.research.theory import load_theory, theory_ids
from delegate.research.wording import suggestion
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.files import read_text, write_atomically
from delegate.runtime.settings import nearest
from delegate.runtime.templates import render

BRIEFS = "briefs"
SUMMARIES = "summaries"
MAX_BRIEF_BYTES = 1_000_000


def new_study(root: Path, study: str, theory: str | None) -> list[str]:
    """Write a definition, and its theory if that is new. Gives the paths written."""
    source, name = source_of(study), valid_id(theory or study, "a theory")
    if (root / source).exists():
        raise InputError(f"{source} exists already. Edit it, or choose another id.")
    files, known = {}, theory_ids(root)
    if name not in known:
        if theory and (guess := nearest(theory, known)):
            raise InputError(f"There is no theory {theory!r}; did you mean `{guess}`?")
        files[f"{THEORIES}/{name}.md"] = render("theory.md")
    prediction = next(iter(load_theory(root, name).predictions)) if name in known else "P1"
    others = [kind for kind in kinds() if kind != COMMAND.name]
    files[source] = render(
        "study.toml", study=study, theory=name, prediction=prediction, kinds=others
    )
    for path, text in files.items():
        write_atomically(root / path, text)
    return list(files)


def draft_brief(root: Path, standing: TheoryStanding, prediction: str | None) -> tuple[str, str]:
    """The path and the text of a brief for `prediction`, or for the first that is open."""
    theory = standing.theory
    chosen = prediction or next(iter(standing.open), None)
    if chosen is None:
        raise InputError(
            f"No prediction of {theory.id} is open. Add one to {THEORIES}/{theory.id}.md, or name "
            "one with --prediction to test it again."
        )
    if chosen not in theory.predictions:
        cure = suggestion(chosen, theory.predictions, "predictions")
        raise InputError(f"{theory.id} has no prediction {chosen!r}; {cure}")
    stem = re.sub("[_-]+", "-", f"{theory.id[:50]}-{chosen[:20]}".lower()).strip("-")
    tried = {attempt.study for attempt in standing.attempts}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    study = next(n for n in names if n not in tried and not (root / folder_of(n)).exists())
    tested = next(each for each in standing.predictions if each.id == chosen)
    text = render(
        "study-brief.md", study=study, quoted=json.dumps(study), theory=theory, prediction=tested
    )
    return f"{BRIEFS}/{study}.md", text


def related_work(root: Path, standing: TheoryStanding, studies: set[str]) -> Iterator[str]:
    """The briefs that name the theory's file or one of its `studies`, each with its summaries."""
    mention = f"theories/{standing.theory.id}.md"
    for path in sorted((root / BRIEFS).glob("*.md")):
        try:
            terms, body = split_front_matter(read_text(path, MAX_BRIEF_BYTES), path)
        except InputError:
            continue
        if str(terms.get("study")) in studies or mention in body:
            yield f"{BRIEFS}/{path.name}"
            name = "-".join(re.findall(r"[^\W_]+", path.stem.lower()))
            summaries = (f"{SUMMARIES}/{name}.md", f"{SUMMARIES}/open/{name}.md")
            yield from (summary for summary in summaries if (root / summary).exists())
