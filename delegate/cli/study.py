"""`delegate study ...`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.research.actions import scaffold
from delegate.research.actions.audit import Audit, audit
from delegate.research.actions.check import check_study
from delegate.research.actions.pilot import Pilot, run_pilot
from delegate.research.actions.register import InvalidStudyError, read_study, valid_study
from delegate.research.actions.run import register_study, run_study
from delegate.research.checkout import Checkout
from delegate.research.evidence.study import StudyRun
from delegate.research.evidence.verdicts import Finding
from delegate.research.layout import REPORT, folder_of, study_id
from delegate.research.pages.export import tidy_table
from delegate.research.pages.report import failures, warnings_of, write_report
from delegate.research.pages.results import headline_metrics, results_of, table_of
from delegate.research.program.attempts import all_attempts, in_program, present_studies
from delegate.research.program.history import read_history
from delegate.research.program.integrity import load_study
from delegate.research.wording import format_number, percent, suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.output import JsonFlag, counted, duration, note, show, show_json, size, table
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.templates import render

MOST_WARNINGS = 3
MOST_METRICS = 4

app = typer.Typer(
    no_args_is_help=True, help="Make, check, register, run, report, export and audit studies."
)

Id = Annotated[str, typer.Argument(metavar="ID", help="The study's folder under studies/.")]
AnyId = Annotated[str | None, typer.Argument(metavar="[ID]", help="The study. By default, all.")]
Amend = Annotated[
    str | None,
    typer.Option(
        metavar="REASON",
        help="If the definition or the code has changed, register again. The old attempt stays.",
    ),
]


@app.command()
def new(
    study: Id,
    theory: Annotated[str | None, typer.Option(help="The theory to test. By default ID.")] = None,
    json: JsonFlag = False,
) -> None:
    """Write a study.toml to edit, and its theory if that is new."""
    written = scaffold.new_study(_here().root, study, theory)
    if json:
        show_json({"study": study, "written": written})
    else:
        show(f"Wrote {' and '.join(written)}.\nEdit, then: delegate study check {study}")


@app.command()
def check(study: Id, json: JsonFlag = False) -> None:
    """Validate a study, and show its plan, its cost and the smallest effect it can detect."""
    foreseen = check_study(_here(), study_id(study))
    if json:
        show_json(asdict(foreseen))
        return
    rows = [
        [
            f"  {work.step}",
            work.kind,
            "all" if len(work.arms) == len(foreseen.arms) > 2 else ", ".join(work.arms),
            f"{work.runs} ({work.cached} cached)" if work.cached else f"{work.runs}",
            "?" if work.seconds is None else duration(work.seconds),
            work.scale or "",
        ]
        for work in foreseen.steps
    ]
    steps = table([["  STEP", "KIND", "ARMS", "RUNS", "TIME", "SCALE"], *rows])
    filters = {
        "format_number": format_number,
        "percent": percent,
        "duration": duration,
        "size": size,
    }
    show(render("forecast.txt", forecast=foreseen, steps=steps, **filters).rstrip())


@app.command()
def register(study: Id, amend: Amend = None, json: JsonFlag = False) -> None:
    """Freeze a study's design, and commit its files."""
    registered = register_study(_here(), study_id(study), amend)
    name, digest = registered.study.id, registered.study.registrations[-1].hash
    if json:
        show_json({"study": name, "registration": digest, "created": registered.created})
    else:
        show(f"{name} is {'now' if registered.created else 'already'} registered as {digest[:12]}.")


@app.command()
def run(
    study: Id,
    amend: Amend = None,
    pilot: Annotated[
        bool, typer.Option("--pilot", help="Run a small trial, which is no evidence.")
    ] = False,
    replicate: Annotated[
        bool, typer.Option("--replicate", help="Repeat a finished study on new seeds.")
    ] = False,
    fresh: Annotated[
        bool,
        typer.Option("--fresh", help="Run every step again, and take nothing from the store."),
    ] = False,
    jobs: Annotated[
        int,
        typer.Option(
            min=1, max=256, help="Run this many cells side by side, unless results depend on time."
        ),
    ] = 1,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Register a study if need be, run what is left of it, and commit the records and report."""
    if pilot and (replicate or amend is not None):
        raise InputError("A pilot is never registered. Leave out --amend and --replicate.")
    if fresh and replicate:
        raise InputError("A replication has new seeds, so it reuses nothing. Leave out --fresh.")
    if jobs > 1 and cluster is not None:
        raise InputError("--jobs is for one machine, and a node takes one cell. Leave one out.")
    save_on_sigterm()
    if pilot:
        _show_pilot(
            study_id(study), run_pilot(_here(), study_id(study), cluster, jobs, fresh), json
        )
        return
    try:
        ran = run_study(_here(), study_id(study), amend, replicate, cluster, jobs=jobs, fresh=fresh)
    except InvalidStudyError as error:
        for latest in error.study.registrations[-1:]:
            _show_run(error.study.run(latest, 1), json)
        raise
    _show_run(ran, json)
    warnings = warnings_of(ran)
    for warning in warnings[:MOST_WARNINGS]:
        note(f"warning: {warning}")
    if len(warnings) > MOST_WARNINGS:
        note(f"The report has all {len(warnings):,} warnings.")
    if ran.state != "finished":
        note("Fix what failed, and run the same command again. The finished cells are kept.")
        raise typer.Exit(1)


@app.command()
def report(study: AnyId = None, json: JsonFlag = False) -> None:
    """Write a study's report.md and figures again, from its records."""
    checkout = _here()
    if study is None:
        _report_all(checkout, json)
        return
    found = read_study(checkout, _known(checkout, study))
    if not found.registrations:
        raise InputError(f"{found.id} is not registered. Run `delegate study run {found.id}`.")
    write_report(checkout.root, found)
    _show_run(found.run(found.registrations[-1], 1), json)
    if found.problems:
        raise InvalidStudyError(found)


@app.command()
def export(study: Id, json: JsonFlag = False) -> None:
    """Print a row for each cell: its varied settings, its metrics, and where its artifacts lie."""
    checkout = _here()
    found = valid_study(checkout, _known(checkout, study))
    if not found.registrations:
        raise InputError(f"{found.id} has no results. Run `delegate study run {found.id}`.")
    tidy = tidy_table(found, checkout.store())
    if json:
        show_json(tidy.to_json())
    else:
        show(tidy.to_csv().removesuffix("\n"))
    if missing := sum(len(each.missing) for each in found.runs_of(found.registrations[-1])):
        note(f"warning: {found.id} is unfinished, so the table lacks {counted(missing, 'cell')}.")


@app.command("audit")
def audit_studies(study: AnyId = None, json: JsonFlag = False) -> None:
    """Recompute verdicts and ratings, and check that nothing was changed. It needs no store."""
    checkout = _here()
    names = present_studies(checkout.root) if study is None else [_known(checkout, study)]
    history = read_history(checkout.git)
    known, _ = all_attempts(checkout.root)
    audits = [audit(checkout.root, name, history, known) for name in names]
    passed = all(each.passed for each in audits)
    if json:
        results = [_audit_json(each) for each in audits]
        show_json({"passed": passed, "studies": results} if study is None else results[0])
    else:
        show("\n".join(line for each in audits for line in _audit_lines(each)) or "No studies.")
    removed = sorted(history.studies.keys() - {*names}) if study is None else []
    for name in removed:
        note(f"warning: {folder_of(name)} was registered and is gone. `status` still counts it.")
    if not passed:
        raise typer.Exit(1)


def _here() -> Checkout:
    return Checkout.around(Path.cwd())


def _report_all(checkout: Checkout, json: bool) -> None:
    root, history = checkout.root, read_history(checkout.git)
    known, problems = all_attempts(root)
    studies = [load_study(root, name, history) for name in present_studies(root)]
    written = [
        write_report(root, in_program(root, each, known)).relative_to(root).as_posix()
        for each in studies
        if each.registrations
    ]
    if json:
        show_json({"written": written, "problems": problems})
    else:
        show("\n".join(f"Wrote {path}." for path in written) or "No study is registered.")
    for problem in problems:
        note(f"Invalid: {problem}")
    if problems:
        raise typer.Exit(1)


def _known(checkout: Checkout, text: str) -> str:
    study, known = study_id(text), present_studies(checkout.root)
    if study not in known:
        raise InputError(f"There is no {folder_of(study)}; {suggestion(study, known, 'studies')}")
    return study


def _finding_lines(findings: Iterable[Finding]) -> Iterable[str]:
    for each in findings:
        outcome = f"{each.ruling} {each.estimate}" if each.estimate else each.ruling
        yield f"  {each.test.prediction}  {outcome}\n      {each.claim} ({each.scale})"
        if each.reason:
            yield f"      {each.reason}"


def _show_run(ran: StudyRun, json: bool) -> None:
    registration = ran.registration
    page = f"{folder_of(registration.study)}/{REPORT}"
    last_tries = {(r.arm, r.seed): r for r in ran.records}
    failed = failures(list(last_tries.values()))
    if json:
        show_json(
            {
                "study": registration.study,
                "theory": registration.design.theory,
                "registration": registration.hash,
                "run": ran.number,
                "state": ran.state,
                "unit": registration.design.unit,
                "exploratory": ran.is_exploratory,
                "report": page,
                "failures": failed,
                "tests": [finding.to_json() for finding in ran.findings],
            }
        )
    else:
        heading = f"{registration.study}{f' ({ran.label})' if ran.label else ''}: {ran.state}"
        lines = [f"  Failed: {failure}" for failure in failed]
        lines += _explored_lines(ran) if ran.is_exploratory else _finding_lines(ran.findings)
        show("\n".join([heading, *lines, f"Report: {page}"]))


def _explored_lines(ran: StudyRun) -> Iterable[str]:
    yield "  It is exploratory, so it is no evidence, and has no verdict."
    if ran.cells and ran.valid:
        results = results_of(ran)
        rows = table_of(results, (headline_metrics(ran, results) or [*results])[:MOST_METRICS])
        yield from (f"  {line}" for line in table(rows).splitlines())


def _show_pilot(study: str, pilot: Pilot, json: bool) -> None:
    failed = failures(pilot.records)
    if json:
        tests = [
            Finding(test, "a pilot", test.claim).to_json() | {"values": values}
            for test, values in pilot.values
        ]
        cells = [r.model_dump(include={"arm", "seed", "steps", "error"}) for r in pilot.records]
        show_json(
            {"study": study, "state": "pilot", "failures": failed, "tests": tests, "cells": cells}
        )
    else:
        show(f"Pilot of {study}. It is no evidence, and has no verdict.")
        for failure in failed:
            show(f"  Failed: {failure}")
        for test, values in pilot.values:
            gave = ", ".join(map(format_number, values)) or "nothing"
            show(f"  {test.prediction}  {test.subject}: {gave}")
    if failed:
        raise typer.Exit(1)


def _audit_json(audited: Audit) -> dict[str, object]:
    study = audited.study
    current = [study.run(latest, 1) for latest in study.registrations[-1:]]
    return {
        "study": study.id,
        "passed": audited.passed,
        "state": "invalid" if study.problems else current[0].state if current else "unregistered",
        "problems": audited.problems,
        "notes": audited.notes,
        "recomputed": audited.recomputed,
        "reported": audited.reported,
        "tests": [finding.to_json() for run in current for finding in run.findings],
        "runs": [
            {
                "registration": run.registration.hash,
                "run": run.number,
                "state": run.state,
                "tests": [finding.to_json() for finding in run.findings],
            }
            for run in study.runs
        ],
    }


def _audit_lines(audited: Audit) -> Iterable[str]:
    study = audited.study
    outcome = "invalid" if study.problems else "passed" if audited.passed else "failed"
    yield f"{study.id}: {outcome if study.registrations or study.problems else 'not registered'}"
    yield from (f"  {line}" for line in [*audited.problems, *audited.notes])
    for run in study.runs:
        if run.label or run.state in ("not run", "unfinished"):
            yield f"  {(run.label or 'first run').capitalize()}: {run.state}"
        yield from _finding_lines(each for each in run.findings if each.verdict)
    if study.records and not study.problems:
        if audited.recomputed:
            yield f"  Recomputed from games: {', '.join(audited.recomputed)}"
        if audited.reported:
            yield f"  Unchanged, but not measured again: {', '.join(audited.reported)}"
