"""First drafts for people to edit: a study, its theory, and a brief for an open prediction."""

import itertools
import json
import re
from pathlib import Path

from delegate.research.definition import source_of
from delegate.research.layout import BRIEFS, THEORIES, folder_of, valid_id
from delegate.research.standing import TheoryStanding
from delegate.research.steps import COMMAND, kinds
from delegate.research.theory import load_theory, theory_ids
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.settings import nearest
from delegate.runtime.templates import render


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
