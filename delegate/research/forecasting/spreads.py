"""How far a test's value will differ from seed to seed, by the best evidence at hand."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from delegate.research.design.tests import Test
from delegate.research.evidence import matches
from delegate.research.evidence.estimators import Sample
from delegate.research.evidence.recipes import Recipes
from delegate.research.evidence.runs import RecordedRun
from delegate.research.forecasting.power import ELO_SLOPE
from delegate.research.planning.draft import Draft
from delegate.research.statistics.intervals import deviation, mean
from delegate.runtime.output import counted


class Spread(NamedTuple):
    """The standard deviation of a seed's value, and where that figure comes from."""

    value: float
    source: str


def noise_of(draft: Draft, test: Test) -> tuple[float, float] | None:
    """The deviations that the tested steps predict: from measuring, and from seed to seed."""
    modelled = [
        (weight * spread[0], weight * spread[1])
        for weight, node in zip(test.weights, draft.measured(test), strict=True)
        if (spread := node.step.spread(test.name))
    ]
    if not modelled or test.log:
        return None
    return math.hypot(*(each for each, _ in modelled)), math.hypot(*(each for _, each in modelled))


def spread_of(
    draft: Draft, test: Test, earlier: Sequence[RecordedRun], piloted: Sequence[float]
) -> Spread | None:
    """Records come before guesses. The test's own `spread` may raise what they show."""
    modelled = noise_of(draft, test)
    noise, between = modelled or (0.0, 0.0)
    stated = None
    if test.spread:
        # A stated spread cannot be smaller than the noise of the games themselves.
        stated = max(Spread(test.spread, "`spread`"), Spread(noise, "the games alone"))
    if draft.design.unit == "games":
        return stated or (Spread(noise, "the games") if modelled else None)
    recorded = _recorded(_same_steps(draft, test, earlier), noise) or _recorded(
        _same_metric(draft, test, earlier), noise
    )
    if known := [each for each in (recorded, stated) if each]:
        return max(known)
    if modelled:
        return Spread(math.hypot(noise, between), "the games, and a guess at how seeds differ")
    if len(piloted) > 1 and (measured := deviation([*map(test.scaled, piloted)])):
        return Spread(measured, f"a pilot of {len(piloted)} seeds, so it is rough")
    return None


_Found = Iterable[tuple[RecordedRun, Test]]


def _same_steps(draft: Draft, test: Test, earlier: Sequence[RecordedRun]) -> _Found:
    """Earlier tests of the same metric on the same steps, in any theory and under any names."""
    wanted = [Recipes(draft.design).of((arm, test.step)) for arm in test.arms]
    for run in earlier:
        for old in run.registration.design.tests:
            recipes = [run.recipes.of((arm, old.step)) for arm in old.arms]
            if _is_alike(old, test) and sorted(recipes) == sorted(wanted):
                yield run, old


def _same_metric(draft: Draft, test: Test, earlier: Sequence[RecordedRun]) -> _Found:
    """Earlier tests in this theory of the same metric, from the same kind of step."""
    kind = draft.design.arms[test.arm][test.step]["kind"]
    for run in earlier:
        design = run.registration.design
        if design.theory != draft.design.theory:
            continue
        for old in design.tests:
            if _is_alike(old, test) and design.arms[old.arm][old.step]["kind"] == kind:
                yield run, old


def _is_alike(one: Test, other: Test) -> bool:
    return (one.name, one.log, one.weights) == (other.name, other.log, other.weights)


def _recorded(found: _Found, noise: float) -> Spread | None:
    """Pooled over runs. The noise of their games is replaced by `noise`, that of the new ones."""
    squares, freedom, seeds = 0.0, 0, 0
    studies, counted_already = set(), set()
    for run, test in found:
        whole = [s for s in run.seeds if all((arm, s) in run.cells for arm in test.arms)]
        if len(whole) < 2 or not run.valid:
            continue
        sample = Sample(run.registration.design, test, run.cells, whole)
        if not sample.doubt and (key := (*whole, *sample.values)) not in counted_already:
            counted_already.add(key)
            own_noise = _noise_in(sample) if noise else 0
            squares += (len(whole) - 1) * (deviation(sample.values) ** 2 - own_noise**2)
            freedom, seeds = freedom + len(whole) - 1, seeds + len(whole)
            studies.add(run.registration.study)
    if not freedom or not (spread := math.sqrt(max(squares / freedom, 0) + noise**2)):
        return None
    names = ", ".join(sorted(studies)) if len(studies) <= 3 else f"{len(studies)} studies"
    return Spread(spread, f"the records of {names} ({counted(seeds, 'seed')})")


def _noise_in(sample: Sample) -> float:
    """What the games of its matches add to a seed's value."""

    def error(tally: matches.MatchTally) -> float:
        score = matches.score_at(matches.value_of([tally], "elo"))
        variance = score * (1 - score)
        slope = ELO_SLOPE * variance if sample.test.name == "elo" else 1
        return math.sqrt(variance / tally.trials) / slope

    if not sample.is_match:
        return 0
    arms = zip(sample.test.weights, sample.tallies, strict=True)
    return math.hypot(*(weight * mean([*map(error, arm)]) for weight, arm in arms))
