"""Telling a person that a run has ended or needs them, through a command of their own."""

import os

from delegate.harness.state.job import Job
from delegate.runtime.processes import Place

SECONDS = 30


def tell(job: Job) -> None:
    run, line = job.run, job.config.notify
    awaits_ranking = run.lands_as and not run.rivals and run.outcome == "ready"
    if not line or job.rehearsal or awaits_ranking or run.outcome in (None, "discarded"):
        return
    # As variables, so that an agent's words are never part of the command.
    variables = {
        "DELEGATE_NAME": run.name,
        "DELEGATE_STATE": str(run.outcome),
        "DELEGATE_REASON": run.reason.replace("\0", ""),
    }
    place = Place(job.repository.root, os.environ | variables, run.owner)
    finished = job.execute(["sh", "-c", line], place, SECONDS)
    if finished.code != 0:
        job.say(f"The `notify` command failed. {finished.output}".strip())
