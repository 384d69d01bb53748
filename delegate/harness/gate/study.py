"""A brief's study: registered and run by the harness, on committed code, however long it takes."""

import json
import math
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from delegate.harness.gate import checks, measure
from delegate.harness.gate.checks import Rejection
from delegate.harness.state.job import Job
from delegate.harness.terms import summary
from delegate.research import hashing
from delegate.research.layout import ATTEMPT_REFS, DEFINITION, THEORIES, folder_of
from delegate.runtime.commands import DELEGATE
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.templates import render

MAX_REPORT_CHARACTERS = 60_000


def fingerprint(job: Job, tree: str) -> str:
    """Changes with the study's definition, the code that it depends on, and what is predicted."""
    from delegate.research.code import code_hash

    git, study = job.repository.git, str(job.brief.terms.study)

    def text_of(path: str) -> str:
        return (
            (git.ask("cat-file", "blob", f"{tree}:{path}") or "").lstrip("\ufeff").replace("\r", "")
        )

    predictions = None
    with suppress(ValueError, KeyError, InputError):  # The study's own commands say what is wrong.
        theory = tomllib.loads(text_of(f"{folder_of(study)}/{DEFINITION}"))["theory"]
        predictions = split_front_matter(text_of(f"{THEORIES}/{theory}.md"), theory)[0][
            "predictions"
        ]
    return hashing.of_value([code_hash(git, tree, study), predictions])


def is_due(job: Job, work: str) -> bool:
    wanted = job.brief.terms.study and not job.run.summary_only
    return bool(wanted) and not (job.run.verdicts and job.run.studied == fingerprint(job, work))


def carry_out(job: Job) -> None:
    """Run the study, and give the agent its report."""
    study = str(job.brief.terms.study)
    with checks.clean_checkout(job, job.ref("studied"), "study") as folder:
        checks.set_up(job, folder)
        job.say(f"Registering the study {study}")
        reason = f"Revised by the run {job.run.name}"
        if _command(job, folder, "register", study, "--amend", reason)["created"]:
            job.journal.record(registrations=job.run.registrations + 1)
        with measure.turn_on_gpu(job):
            job.say(f"Running the study {study}")
            result = _command(job, folder, "run", study)
        report = (folder / result["report"]).read_text()[:MAX_REPORT_CHARACTERS]
    if result["state"] != "finished":
        raise Rejection(f"Cells of the study {study} failed.", "\n".join(result["failures"]))
    job.journal.record(
        phase="working",
        verdicts=result["tests"],
        prompt=render("studied.md", study=study, report=report),
        stale_summary=summary.stamp(job.worktree),
    )


def findings(job: Job, landing: str | None) -> list[str]:
    """The computed verdicts, for a summary that lands with the tree `landing`, or does not."""
    if not job.run.verdicts:
        return []
    from delegate.research.wording import inert, with_interval

    study = str(job.brief.terms.study)
    lines = [
        f"Study `{study}`, {inert(test['prediction'])}: **{test['verdict']}**"
        + (f", {with_interval(test['estimate'], *test['interval'])}" if test["interval"] else "")
        + f". Tested: {inert(test['claim'])} ({inert(test['scale'])})."
        for test in job.run.verdicts
    ]
    refs = job.repository.git("for-each-ref", "--format=%(refname)", f"{ATTEMPT_REFS}/{study}/")
    if others := len(set(refs.split()) - {_attempt_ref(job)}):
        lines.append(f"Other runs that attempted it: {others}. `delegate status` weighs them all.")
    if job.run.registrations > 1:
        lines.append(f"It was registered {job.run.registrations} times. Every attempt counts.")
    if landing is None:
        return [*lines, f"Its registration and records are kept under `{_attempt_ref(job)}`."]
    if fingerprint(job, landing) != fingerprint(job, job.ref("studied")):
        lines.append("Other landings have changed code that the study depends on since it ran.")
    return [*lines, f"The harness registered and ran it. Report: `{folder_of(study)}/report.md`."]


def _attempt_ref(job: Job) -> str:
    return f"{ATTEMPT_REFS}/{job.brief.terms.study}/{job.run.name}-{job.run.number}"


def _command(job: Job, folder: Path, *arguments: str) -> dict[str, Any]:
    """Run `delegate study …`, and keep the commits that it makes, whatever becomes of the run."""
    git, printed = job.git_in(folder), job.folder / "study.out"
    before = git("rev-parse", "HEAD")
    # A repository that holds its own steps must run them from this checkout.
    own = folder / ".venv" / "bin" / "delegate"
    program = (str(own),) if own.exists() else DELEGATE
    try:
        command = [*program, "study", *arguments, "--json"]
        place = job.place(folder, confined=False)
        finished = job.execute(command, place, math.inf, printed, aloud=True)
    finally:
        if made := git("rev-list", "--reverse", f"{before}..HEAD").split():
            git("update-ref", _attempt_ref(job), made[-1])
            job.journal.record(study_commits=[*job.run.study_commits, *made])
            git("update-ref", job.ref("studied"), made[-1])
    with suppress(ValueError):
        return dict(json.loads(printed.read_bytes()))
    raise Rejection(f"`delegate study {arguments[0]} {arguments[1]}` failed.", finished.output)
