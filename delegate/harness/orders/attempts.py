"""One brief tried several times, of which the best by its metric lands."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from delegate.harness.gate import checks, measure
from delegate.harness.gate.checks import Rejection
from delegate.harness.gate.merge import merge
from delegate.harness.orders import control, steering
from delegate.harness.orders.control import Order
from delegate.harness.orders.fleet import Member
from delegate.harness.state.job import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.terms.brief import load_brief
from delegate.harness.terms.metric import gain_of
from delegate.runtime.errors import InputError
from delegate.runtime.templates import code


def members_of(path: Path, count: int, models: Sequence[str], order: Order) -> list[Member]:
    """The models take turns."""
    brief = load_brief(path)
    if brief.terms.metric is None:
        raise InputError(f"{path} has no `metric` to choose among attempts by. Give it one.")
    return [
        Member(
            path,
            replace(brief, name=f"{brief.name}-attempt-{number}"),
            replace(order, model=model, land=False, lands_as=brief.name),
        )
        for number, model in zip(range(1, count + 1), itertools.cycle(models or [None]))
    ]


def land_best(repository: Repository, names: Sequence[str], viewer: Viewer) -> None:
    """Each passed its gate at another time and under another load, so all are measured again."""
    ready = [name for name in names if _outcome(repository, name) == "ready"]
    if len(ready) > 1 and not has_winner(repository, names):
        gains = {name: _gain(repository, name, viewer) for name in ready}
        ready.sort(key=lambda name: -gains[name])
    rivals = _standings(repository, names)
    for name in ready:
        if has_winner(repository, names):
            break
        # The best of several noisy figures flatters, so the one that lands is measured once more.
        with control.taking(repository, name, viewer) as job:
            job.journal.record(measured=[], rivals=rivals)
        if steering.land(repository, name, False, viewer).run.outcome in ("ready", "stopped"):
            return  # The user's own files are in the way, of any attempt.
    if has_winner(repository, names):
        for name in names:
            if _outcome(repository, name) not in ("landed", None):
                steering.discard(repository, name, viewer)


def has_winner(repository: Repository, names: Sequence[str]) -> bool:
    return any(_outcome(repository, name) == "landed" for name in names)


def _standings(repository: Repository, names: Sequence[str]) -> str:
    runs = [journal.run for journal in map(repository.latest, names) if journal]
    means = [
        f"{fmean(pair[1] for pair in run.pairs):.6g}" if run.pairs else "no figure" for run in runs
    ]
    each = (
        f"{code(run.name)} ({run.used_model}) {mean}" for run, mean in zip(runs, means, strict=True)
    )
    cost = sum(run.cost for run in runs)
    return f"Chosen from {len(runs)} attempts, which cost ${cost:.2f} in all: {', '.join(each)}."


def _outcome(repository: Repository, name: str) -> str | None:
    journal = repository.latest(name)
    return journal.run.outcome if journal else None


def _gain(repository: Repository, name: str, viewer: Viewer) -> float:
    with (
        control.taking(repository, name, viewer) as job,
        measure.turn_on_gpu(job),
        repository.landing_lock.held(),
    ):
        metric = job.brief.terms.metric
        assert metric
        try:
            merged = merge(job)
            measure.measure(job, metric, merged.tip, merged.tree)
        except Rejection:
            return float("-inf")
        finally:
            checks.remove_clean_checkouts(job)
        return gain_of(metric, job.run.pairs).estimate
