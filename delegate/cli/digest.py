"""What a batch prints at its end."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from delegate.cli.reports import runs_table
from delegate.harness.orders import preflight
from delegate.harness.state import overview
from delegate.harness.state.repository import Repository
from delegate.runtime.output import dollars, show, show_json


def print_digest(
    repository: Repository, names: Sequence[str], refused: Mapping[str, str], json: bool
) -> list[str]:
    """Returns the state of each run."""
    runs = [_describe(repository, name, refused.get(name, "")) for name in names]
    landed, cost = sum(run["state"] == "landed" for run in runs), sum(run["cost"] for run in runs)
    if json:
        show_json({"runs": runs, "landed": landed, "cost": round(cost, 6)})
    else:
        show(runs_table(runs))
        for run in runs:
            details = [
                run["reason"],
                run["measured"],
                *run["warnings"],
                run["summary"],
                run["next"],
            ]
            if lines := "\n".join(filter(None, details)).splitlines():
                show("\n  ".join([f"\n{run['name']}", *lines]))
        proposed = sum(run["state"] == "proposed" for run in runs)
        more = f" and {proposed} proposed" if proposed else ""
        total = dollars(cost, any(run["cost_is_estimate"] for run in runs))
        show(f"\n{landed} of {len(runs)} landed{more}, for {total} in all.")
        if any(run["state"] == "held" or run["next"] for run in runs):
            show("The same command continues the batch, and starts what was held back.")
    return [run["state"] for run in runs]


def print_started(names: Sequence[str], pid: int, log: Path, json: bool) -> None:
    if json:
        show_json({"names": list(names), "pid": pid, "log": str(log)})
    else:
        show(f"{len(names)} runs carry on in process {pid}. Follow them with: delegate watch")
        show(f"Stop them with: delegate stop --all\nThe digest will be in {log}")


def _describe(repository: Repository, name: str, refusal: str) -> dict[str, Any]:
    if run := overview.describe_name(repository, name):
        return run | {"reason": refusal or run["reason"]}
    found = preflight.landed(repository, name)
    summary = found if isinstance(found, str) else None
    return overview.describe_absent(name, summary) | {"reason": refusal}
