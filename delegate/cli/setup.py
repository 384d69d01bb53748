"""`init` and `doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from delegate.harness.doctor import examine, install_missing
from delegate.harness.scaffold import scaffold
from delegate.harness.state.repository import Repository
from delegate.runtime.errors import SetupError
from delegate.runtime.output import JsonFlag, show, show_json, table


def init(json: JsonFlag = False) -> None:
    """Prepare this repository for briefs. No file is overwritten."""
    created, found = scaffold(Repository.around(Path.cwd()))
    if json:
        return show_json({"created": created, "found": found.kinds if found else []})
    show("\n".join(f"Created {path}" for path in created) or "Nothing was missing.")
    if found and found.checks:
        show(f"Found {', '.join(found.kinds)}. The checks are: {'; '.join(found.checks)}")
    elif found:
        show("No tests were found. Until you set `checks` in delegate.toml, nothing is verified.")
    for text in found.notes if found else []:
        show(text)
    brief = next((path for path in created if path.startswith("briefs/")), "briefs/NAME.md")
    return show(f"Try it, with no model: delegate run {brief} --rehearse")


def doctor(
    install: Annotated[
        bool, typer.Option("--install", help="Fetch the tested opencode, if none is usable.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Check that this machine and this repository can run briefs."""
    if install:
        install_missing()
    findings = examine(Path.cwd())
    ok = all(finding.ok for finding in findings)
    if json:
        show_json({"ok": ok, "checks": [finding._asdict() for finding in findings]})
    else:
        show(table([[f.status, f.name, f.detail] for f in findings]))
    # An install is done once opencode is there, wherever it was asked from.
    if not ok and not install:
        raise typer.Exit(SetupError.exit_code)
