"""First drafts for people to edit: a study, its theory, and a brief for an open prediction."""

import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

from delegate.research.design.definition import source_of, unregistered
from delegate.research.design.theory import PLACEHOLDER, load_theory, theory_ids
from delegate.research.layout import BRIEFS, THEORIES, folder_of, valid_id
from delegate.research.program.attempts import Attempt, all_attempts
from delegate.research.program.standing import TheoryStanding
from delegate.research.steps import COMMAND, kinds
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.settings import nearest
from delegate.runtime.templates import render

NEW_SEEDS = 6
DRAWN_SEEDS_FROM = 1_000_000
"""Seeds above this are a replication's, or as scattered."""


def fresh_seeds(root: Path, theory: str, attempts: Iterable[Attempt]) -> list[int]:
    """Higher than the theory has used or drafted, so that the list can be extended."""
    runs = [each.run for each in attempts if each.run.registration.design.theory in (theory, None)]
    used = {seed for run in runs for seed in run.seeds}
    used.update(seed for draft in unregistered(root, theory).values() for seed in draft.seeds)
    start = max((seed for seed in used if seed < DRAWN_SEEDS_FROM), default=0) + 1
    free = (seed for seed in itertools.count(start) if seed not in used)
    return list(itertools.islice(free, NEW_SEEDS))


def new_study(root: Path, study: str, theory: str | None) -> list[str]:
    """Write a definition, and its theory if that is new. Gives the paths written."""
    source, name = source_of(study), valid_id(theory or study, "a theory")
    if (root / source).exists():
        raise InputError(f"{source} exists already. Edit it, or choose another id.")
    files, known = {}, theory_ids(root)
    if name not in known:
        if theory and (guess := nearest(theory, known)):
            raise InputError(f"There is no theory {theory!r}; did you mean `{guess}`?")
        files[f"{THEORIES}/{name}.md"] = render("theory.md", placeholder=PLACEHOLDER)
    stated = list(load_theory(root, name).predictions) if name in known else ["P1"]
    # A drafted brief names its study after the prediction.
    named = [each for each in stated if f"-{each.lower()}-" in f"{study}-"]
    others = [kind for kind in kinds() if kind != COMMAND.name]
    seeds = fresh_seeds(root, name, all_attempts(root)[0])
    files[source] = render(
        "study.toml",
        study=study,
        theory=name,
        prediction=(named or stated)[0],
        kinds=others,
        seeds=seeds,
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
        "study-brief.md",
        study=study,
        quoted=json.dumps(study),
        theory=theory,
        prediction=tested,
        drafts=[
            name
            for name, draft in unregistered(root, theory.id).items()
            if any(test.prediction == chosen for test in draft.tests)
        ],
        seeds=fresh_seeds(root, theory.id, standing.attempts),
    )
    return f"{BRIEFS}/{study}.md", text
