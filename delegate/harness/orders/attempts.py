"""One brief tried several times, of which the best by its metric lands."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from delegate.harness.gate import admission, checks, measure, steering
from delegate.harness.gate.merge import merge
from delegate.harness.gate.rejection import Rejection
from delegate.harness.orders import holding, interventions
from delegate.harness.orders.batch import Member
from delegate.harness.orders.control import RunFlags
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.terms.brief import load_brief
from delegate.runtime.errors import InputError
from delegate.runtime.templates import code


def members_of(
    path: Path, count: int, agents: Sequence[str], models: Sequence[str], flags: RunFlags
) -> list[Member]:
    """The agents take turns, and so do the models."""
    brief = load_brief(path)
    if brief.settings.metric is None:
        raise InputError(f"{path} has no `metric` to choose among attempts by. Give it one.")
    return [
        Member(
            path,
            replace(brief, name=f"{brief.name}-attempt-{number}"),
            replace(flags, agent=agent, model=model, land=False, lands_as=brief.name),
        )
        for number, agent, model in zip(
            range(1, count + 1),
            itertools.cycle(agents or [None]),
            itertools.cycle(models or [None]),
        )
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
        with holding.taking(repository, name, viewer) as held:
            held.log.record(replace(held.log.run.measurement, measured=[], rivals=rivals))
        run = interventions.land(repository, name, False, viewer, is_by_hand=False).run
        if run.outcome == "stopped" or (run.outcome == "ready" and not run.landing.doubts):
            return  # The user's own files are in the way, of any attempt.
    if has_winner(repository, names):
        for name in names:
            if _outcome(repository, name) not in ("landed", "proposed", None):
                interventions.discard(repository, name, viewer)


def has_winner(repository: Repository, names: Sequence[str]) -> bool:
    return any(_outcome(repository, name) in ("landed", "proposed") for name in names)


def _standings(repository: Repository, names: Sequence[str]) -> str:
    runs = [journal.run for journal in map(repository.latest, names) if journal]
    means = [
        f"{fmean(pair[1] for pair in run.measurement.pairs):.6g}"
        if run.measurement.pairs
        else "no figure"
        for run in runs
    ]
    each = (
        f"{code(run.name)} ({run.conversation.used_model}) {mean}"
        for run, mean in zip(runs, means, strict=True)
    )
    cost = sum(run.spending.cost for run in runs)
    return f"Chosen from {len(runs)} attempts, which cost ${cost:.2f} in all: {', '.join(each)}."


def _outcome(repository: Repository, name: str) -> str | None:
    journal = repository.latest(name)
    return journal.run.outcome if journal else None


def _gain(repository: Repository, name: str, viewer: Viewer) -> float:
    with (
        holding.taking(repository, name, viewer) as held,
        admission.turn_in_queue(held.space, held.terms),
    ):
        space, claim = held.space, held.terms.brief.settings.metric
        assert claim
        try:
            merged = merge(space, held.terms.bounds)
            meter = measure.Meter(held.checker, held.terms, claim, merged.tip)
            meter.measure(merged.tree, steering.unsteered(space, held.terms, merged))
        except Rejection:
            return float("-inf")
        finally:
            checks.remove_clean_checkouts(space)
        figures = space.run.measurement.figures
        return figures.gain if figures else float("-inf")
