"""Telling a person that a run has ended or needs them, through a command of their own."""

import os
from pathlib import Path

from delegate.harness.state.journal import COMMANDS_LOG
from delegate.harness.state.log import Log
from delegate.runtime.processes import Place, run_to_end, size_of

SECONDS = 30


def tell(log: Log, line: str | None, checkout: Path) -> None:
    """It is the user's own command, and runs unconfined."""
    run, output = log.run, log.folder / COMMANDS_LOG
    awaits_ranking = run.order.lands_as and not run.measurement.rivals and run.outcome == "ready"
    is_of_a_campaign = run.order.role not in (None, "leader")  # Its leader tells how that ends.
    if not line or awaits_ranking or is_of_a_campaign or run.outcome in (None, "discarded"):
        return
    # As variables, so that an agent's words are never part of the command.
    variables = {
        "DELEGATE_NAME": run.name,
        "DELEGATE_STATE": str(run.outcome),
        "DELEGATE_REASON": run.status.reason.replace("\0", ""),
    }
    start, place = size_of(output), Place(checkout, os.environ | variables, run.owner)
    finished = run_to_end(["sh", "-c", line], place, output, SECONDS)
    log.secrets.redact(output, start)
    if finished.code != 0:
        log.say(f"The `notify` command failed. {finished.output}".strip())
