"""`delegate watch`."""

import sys
from pathlib import Path

import typer

from delegate.harness.state.repository import Repository
from delegate.runtime.errors import SetupError


def watch() -> None:
    """Follow every run, theory and study on a dashboard. Closing it stops nothing."""
    repository = Repository.around(Path.cwd())
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise SetupError(
            "The dashboard needs a terminal. In a script, use `delegate ls --json` or "
            "`delegate logs -f NAME`."
        )
    from delegate.dashboard.app import Dashboard

    dashboard = Dashboard(repository)
    dashboard.run()
    raise typer.Exit(dashboard.return_code or 0)
