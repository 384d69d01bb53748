"""Measuring a brief's metric on the base and on the branch, in clean checkouts of each."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from delegate.harness.gate import checks
from delegate.harness.gate.checks import Rejection
from delegate.harness.isolation import sandbox
from delegate.harness.state.job import Job
from delegate.harness.terms.metric import Metric, describe, gain_of
from delegate.runtime.errors import SetupError
from delegate.runtime.files import cache_folder
from delegate.runtime.locks import Lock
from delegate.runtime.printed import end_of, last_object
from delegate.runtime.processes import load_of_others
from delegate.runtime.templates import code

# In cores. An idle opencode server stays well under this.
QUIET_LOAD = 0.15
REHEARSED_REPEATS = 2


def require_gain(job: Job, metric: Metric, tip: str, tree: str) -> None:
    """The same code is never measured twice: a second try would only be a second chance."""
    subject = [job.repository.git("rev-parse", f"{tip}^{{tree}}"), tree, metric.model_dump_json()]
    if job.run.measured != subject:
        measure(job, metric, tip, tree)
        job.journal.record(measured=subject)
    if not (gain_of(metric, job.run.pairs).clears or job.rehearsal):
        rows = [f"{base:<14.6g}{branch:.6g}" for base, branch in job.run.pairs]
        raise Rejection(job.run.finding, "\n".join([f"{'base':<14}branch", *rows]))


def measure(job: Job, metric: Metric, tip: str, tree: str) -> None:
    commit = job.repository.git.commit_tree(tree, [tip], f"Measure {job.run.name}")
    with (
        # Names of one length, since even that can move a timing.
        checks.clean_checkout(job, tip, "old") as base,
        checks.clean_checkout(job, commit, "new") as branch,
    ):
        with _the_users_to_mend():
            checks.set_up(job, base)
        checks.set_up(job, branch)
        was_quiet = _await_quiet(job)
        job.say(f"Measuring {code(metric.key)} on the base and the branch, in turn")
        pairs = []
        for repeat in range(REHEARSED_REPEATS if job.rehearsal else metric.repeats):
            values = {}
            for side in (base, branch) if repeat % 2 == 0 else (branch, base):
                with _the_users_to_mend() if side == base else nullcontext():
                    values[side] = _sample(job, metric, side)
            pairs.append([values[base], values[branch]])
        was_quiet = was_quiet and load_of_others(job.run.owner) < QUIET_LOAD
    try:
        gain_of(metric, pairs)
    except ValueError as error:
        raise SetupError(f"{error} Give `by` as an amount, without %.") from error
    noise = "" if was_quiet else " Other runs did not quieten, which may widen or skew it."
    finding = f"Measured {code(metric.key)}: {describe(metric, pairs)}{noise}"
    job.journal.record(pairs=pairs, finding=finding, measured=[])
    job.say(finding)


@contextmanager
def turn_on_gpu(job: Job) -> Iterator[None]:
    """Studies and measurements share a GPU by taking turns, across repositories."""
    lock = Lock(cache_folder() / "gpu.lock")
    has_gpu = any(device.name != "dri" for device in sandbox.gpus())  # That is any display.
    with lock.held(waiting=lambda: job.say("Waiting for the GPU")) if has_gpu else nullcontext():
        yield


def value_in(output: str, key: str) -> float | None:
    """The number under `key` in the JSON object with which `output` ends."""
    value: Any = last_object(output) or {}
    for part in [key] if key in value else key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    is_usable = type(value) in (int, float) and abs(value) < 1e300  # Which NaN is not.
    return float(value) if is_usable else None


def _sample(job: Job, metric: Metric, folder: Path) -> float:
    printed, what = job.folder / "metric.out", f"The metric {code(metric.run)}"
    checks.attempt(job, what, ["sh", "-c", metric.run], job.place(folder), printed)
    output = end_of(printed)
    if (value := value_in(output, metric.key)) is None:
        problem = f"{what} must print last a JSON object with a number under {code(metric.key)}."
        raise Rejection(problem, output[-2000:].strip())
    return value


@contextmanager
def _the_users_to_mend() -> Iterator[None]:
    try:
        yield
    except Rejection as failure:
        raise failure.as_error("That is on the base, without the agent's work.") from failure


def _await_quiet(job: Job) -> bool:
    deadline, told = time.monotonic() + 60 * job.limits.quiet_minutes, False
    while load_of_others(job.run.owner) >= QUIET_LOAD:
        if time.monotonic() > deadline:
            return False
        if not told:
            job.say(f"Waiting up to {job.limits.quiet_minutes:g} minutes for other runs to quieten")
            told = True
    return True
