"""`delegate status` and `delegate next`."""

import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from delegate.research.checkout import Checkout
from delegate.research.design.definition import unregistered
from delegate.research.layout import STATUS, THEORIES
from delegate.research.pages.status import Program, read_program, render_program
from delegate.research.program.provenance import Provenance, warnings_behind
from delegate.research.program.standing import Evidence, TheoryStanding
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.output import JsonFlag, note, show, show_json


def status(
    theory: Annotated[str | None, typer.Argument(help="Show this theory in full.")] = None,
    write: Annotated[bool, typer.Option("--write", help=f"Also write {STATUS}.")] = False,
    json: JsonFlag = False,
) -> None:
    """Show what the evidence says of each theory, counting every attempt."""
    root = Checkout.around(Path.cwd()).root
    program = _read(root)
    if theory is not None:
        _show_one(root, _find(program, theory), program.provenance, json)
    elif json:
        theories = [_to_json(each, program.provenance) for each in program.theories]
        show_json({"theories": theories, "problems": program.problems})
    else:
        lines = [
            line
            for each in program.theories
            for line in _lines(each, program.provenance, full=False)
        ]
        hints = "`delegate study new ID` starts one, and `delegate ls` shows the state of runs."
        show("\n".join(lines) or f"No theories in {THEORIES}. {hints}")
    for problem in program.problems:
        note(f"warning: {problem}")
    if write and program.theories:
        write_atomically(root / STATUS, render_program(program))
        note(f"Wrote {STATUS}.")


def draft_next(
    theory: Annotated[str, typer.Argument(help=f"A file's name in {THEORIES}.")],
    prediction: Annotated[
        str | None, typer.Option(help="The prediction. By default the first open one.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Draft a brief, under briefs/, that has an agent prepare a study of an open prediction."""
    from delegate.research.actions.scaffold import draft_brief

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


def _show_one(root: Path, standing: TheoryStanding, provenance: Provenance, json: bool) -> None:
    from delegate.harness.related import related_work

    drafts = list(unregistered(root, standing.theory.id))
    studies = {*drafts, *(attempt.study for attempt in standing.attempts)}
    related = list(related_work(root, standing.theory.id, studies))
    if json:
        show_json(_to_json(standing, provenance) | {"drafts": drafts, "related": related})
        return
    lines = list(_lines(standing, provenance, full=True))
    if drafts:
        lines.append(f"\nStudies not yet registered: {', '.join(drafts)}")
    if standing.explored:
        lines.append(
            f"\nExploratory studies, which are no evidence: {', '.join(standing.explored)}"
        )
    if related:
        lines.append("\n  ".join(["\nBriefs and summaries:", *related]))
    cure = f". `delegate next {standing.theory.id}` drafts a brief."
    lines.append(
        f"\nOpen: {', '.join(standing.open)}{cure}" if standing.open else "\nOpen: nothing."
    )
    show("\n".join(lines))


def _lines(standing: TheoryStanding, provenance: Provenance, full: bool) -> Iterator[str]:
    theory = standing.theory
    still_open = f"; open: {', '.join(standing.open)}" if standing.open else ""
    counts = f"attempts: {standing.tally}{still_open}"
    yield f"{theory.id}: {standing.summary} ({counts})  {theory.title}"
    for prediction in standing.predictions:
        withdrawn = ", withdrawn" if prediction.withdrawn else ""
        if full:
            yield f"\n{prediction.id}, {prediction.status}{withdrawn}: {prediction.wording}"
        for evidence in prediction.evidence:
            for each in evidence.findings:
                run = evidence.attempt.run
                outcome = each.ruling if each.verdict else run.state
                estimate = f" {each.estimate}" if each.estimate else ""
                yield f"  {prediction.id}  {outcome}{estimate} in {evidence.source}"
                for line in (each.claim, each.scale, *provenance.notes(run, each)):
                    yield f"      {line}"


def _to_json(standing: TheoryStanding, provenance: Provenance) -> dict[str, object]:
    fates = [attempt.fate for attempt in standing.tried]
    return {
        "theory": standing.theory.id,
        "title": standing.theory.title,
        "status": standing.status,
        "supported": standing.statuses.count("supported"),
        "out_of": len(standing.statuses),
        "open": standing.open,
        "exploratory": standing.explored,
        "attempts": len(fates),
        "amended": fates.count("amended"),
        "abandoned": fates.count("abandoned"),
        "predictions": [
            {
                "prediction": each.id,
                "wording": each.wording,
                "status": each.status,
                "withdrawn": each.withdrawn,
                "evidence": [_evidence_json(one, provenance) for one in each.evidence],
            }
            for each in standing.predictions
        ],
    }


def _evidence_json(evidence: Evidence, provenance: Provenance) -> dict[str, object]:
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
        "counts_as": evidence.counts_as,
        "older_code": provenance.is_from_older_code(run),
        "tests": [
            each.to_json()
            | {
                "shared": {k: sorted(v) for k, v in provenance.shared(run, each.test).items()},
                "warnings": warnings_behind(run, each.test),
                "notes": provenance.notes(run, each),
            }
            for each in evidence.findings
        ],
    }
