"""`delegate clean`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from delegate.harness import cleaning
from delegate.harness.state.repository import Repository
from delegate.runtime.output import JsonFlag, show, show_json, size, table


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show disk use.")] = False,
    backups: Annotated[
        bool,
        typer.Option(
            "--backups", help="Also free the outputs and backup refs of runs that are over."
        ),
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Show disk use, and delete what nothing needs."""
    rooms = cleaning.clean(Repository.around(Path.cwd()), backups, dry_run)
    free = sum(room.bytes for room in rooms if not room.kept_because)
    if json:
        found = [asdict(room) | {"path": str(room.path)} for room in rooms]
        return show_json({"freed": 0 if dry_run else free, "found": found})
    totals: Counter[tuple[str, str]] = Counter()
    for room in rooms:
        totals[room.what, room.kept_because] += room.bytes
    verb = "can be freed" if dry_run else "freed"
    rows = [
        [size(count), what, f"kept: {why}" if why else verb]
        for (what, why), count in totals.most_common()
    ]
    return show(f"{table(rows)}\n{size(free)} {verb}." if rows else "Nothing takes any room.")
