"""`delegate status` and `delegate next`."""

import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from delegate.research.checkout import Checkout
from delegate.research.definition import load_definition, study_ids
from delegate.research.layout import REGISTRATION, STATUS, THEORIES, folder_of
from delegate.research.standing import Evidence, TheoryStanding
from delegate.research.status import Program, read_program, render_program
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.output import JsonFlag, note, show, show_json


def status(
    theory: Annotated[str | None, typer.Argument(help="Show this one in full.")] = None,
    write: Annotated[bool, typer.Option("--write", help=f"Also write {STATUS}.")] = False,
    json: JsonFlag = False,
) -> None:
    """Show what the evidence says of each theory, counting every attempt."""
    root = Checkout.around(Path.cwd()).root
    program = _read(root)
    if theory is not None:
        _show_one(root, _find(program, theory), json)
    elif json:
        show_json({"theories": list(map(_to_json, program.theories)), "problems": program.problems})
    else:
        lines = [line for each in program.theories for line in _lines(each, full=False)]
        show("\n".join(lines) or f"No theories in {THEORIES}. `delegate study new ID` starts one.")
    for problem in program.problems:
        note(f"warning: {problem}")
    if write and program.theories:
        write_atomically(root / STATUS, render_program(program))
        note(f"Wrote {STATUS}.")


def draft_next(
    theory: Annotated[str, typer.Argument(help=f"A file's name in {THEORIES}.")],
    prediction: Annotated[str | None, typer.Option(help="By default the first open one.")] = None,
    json: JsonFlag = False,
) -> None:
    """Draft a brief, under briefs/, that has an agent prepare a study of an open prediction."""
    from delegate.research.scaffold import draft_brief

    root = Checkout.around(Path.cwd()).root
    path, text = draft_brief(root, _find(_read(root), theory), prediction)
    created = not (root / path).exists()
    if created:
        write_atomically(root / path, text)
    if json:
        show_json({"brief": path, "created": created})
    else:
        said = f"Wrote {path}." if created else f"{path} exists already, and is left as it is."
        show(f"{said}\nRead it, then: delegate run {path}")


def _read(root: Path) -> Program:
    # Records are many small objects, none of them garbage, and the collector would scan them often.
    gc.disable()
    try:
        return read_program(root)
    finally:
        gc.freeze()
        gc.enable()


def _find(program: Program, text: str) -> TheoryStanding:
    name = text.removeprefix(f"{THEORIES}/").removesuffix(".md")
    known = {each.theory.id: each for each in program.theories}
    if name not in known:
        raise InputError(f"There is no {THEORIES}/{name}.md; {suggestion(name, known, 'theories')}")
    return known[name]


def _show_one(root: Path, standing: TheoryStanding, json: bool) -> None:
    from delegate.harness.related import related_work

    drafts = list(_drafts(root, standing.theory.id))
    studies = {*drafts, *(attempt.study for attempt in standing.attempts)}
    related = list(related_work(root, standing.theory.id, studies))
    if json:
        show_json(_to_json(standing) | {"drafts": drafts, "related": related})
        return
    lines = list(_lines(standing, full=True))
    if drafts:
        lines.append(f"\nStudies not yet registered: {', '.join(drafts)}")
    if related:
        lines.append("\n  ".join(["\nBriefs and summaries:", *related]))
    cure = f". `delegate next {standing.theory.id}` drafts a brief."
    lines.append(
        f"\nOpen: {', '.join(standing.open)}{cure}" if standing.open else "\nOpen: nothing."
    )
    show("\n".join(lines))


def _drafts(root: Path, theory: str) -> Iterator[str]:
    for study in study_ids(root):
        try:
            unregistered = not (root / folder_of(study) / REGISTRATION).exists()
            if unregistered and load_definition(root, study).theory == theory:
                yield study
        except InputError:
            continue


def _lines(standing: TheoryStanding, full: bool) -> Iterator[str]:
    theory = standing.theory
    still_open = f"; open: {', '.join(standing.open)}" * bool(standing.open)
    yield f"{theory.id}: {standing.status} (attempts: {standing.tally}{still_open})  {theory.title}"
    for prediction in standing.predictions:
        withdrawn = ", withdrawn" * prediction.withdrawn
        if full:
            yield f"\n{prediction.id}, {prediction.status}{withdrawn}: {prediction.wording}"
        for evidence in prediction.evidence:
            for each in evidence.findings:
                outcome = each.verdict or evidence.attempt.run.state
                estimate = f" {each.estimate}" if each.estimate else ""
                yield f"  {prediction.id}  {outcome}{estimate} in {evidence.source}"
                yield from [f"      {each.test.claim}"] * full
                yield f"      {each.scale}"


def _to_json(standing: TheoryStanding) -> dict[str, object]:
    fates = [attempt.fate for attempt in standing.attempts]
    return {
        "theory": standing.theory.id,
        "title": standing.theory.title,
        "status": standing.status,
        "open": standing.open,
        "attempts": len(fates),
        "amended": fates.count("amended"),
        "abandoned": fates.count("abandoned"),
        "predictions": [
            {
                "prediction": each.id,
                "wording": each.wording,
                "status": each.status,
                "withdrawn": each.withdrawn,
                "evidence": list(map(_evidence_json, each.evidence)),
            }
            for each in standing.predictions
        ],
    }


def _evidence_json(evidence: Evidence) -> dict[str, object]:
    run = evidence.attempt.run
    return {
        "study": evidence.attempt.study,
        "registration": run.registration.hash,
        "run": run.number,
        "state": run.state,
        "fate": evidence.attempt.fate,
        "reworded": evidence.reworded,
        "unit": run.registration.design.unit,
        "verdict": evidence.verdict,
        "tests": [finding.to_json() for finding in evidence.findings],
    }
