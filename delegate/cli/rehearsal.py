"""`delegate run --rehearse`, which ends with what happened and what to type next."""

import shlex
from pathlib import Path

import typer

from delegate.cli.foreground import Foreground
from delegate.harness.orders.control import RunFlags
from delegate.harness.orders.rehearsal import rehearse, study_outcome
from delegate.harness.state import overview
from delegate.harness.state.repository import Repository
from delegate.runtime.output import note, show, show_json
from delegate.runtime.templates import render


def run_rehearsal(repository: Repository, brief: Path, flags: RunFlags, json: bool) -> None:
    with Foreground(False, json) as view:
        view.show_status()
        clone, journal = rehearse(repository, brief, flags, view)
    run = overview.describe(clone, journal) | {"rehearsal": str(clone.root), "next": None}
    passed = run["state"] == ("landed" if flags.land else "ready")
    if json:
        show_json(run)
    else:
        summary = overview.summary_text(clone, journal) or ""
        commits = f"{journal.run.base}..{journal.run.branch}"
        text = render(
            "rehearsed.txt",
            passed=passed,
            run=run,
            commits=clone.git("log", "--reverse", "--format=%h %s", commits).splitlines(),
            verified=summary.partition("## Verified")[2].strip(),
            study=study_outcome(clone, journal),
            brief=shlex.quote(str(brief)),
        )
        show(text.rstrip())
    if not passed:
        note("The script changes no file, so a check of the brief's own work fails in a rehearsal.")
        raise typer.Exit(1)
