"""Before a study runs: what it will do, what that will cost, and what it can detect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from delegate.research.cache import Cache
from delegate.research.definition import Test
from delegate.research.draft import Draft
from delegate.research.plan import Node, Plan
from delegate.research.power import POWER, Power
from delegate.research.verdicts import deviation


class Piloted(BaseModel):
    """What a pilot leaves for the forecast. It is only advice, and ignored if unreadable."""

    format: int = 1
    seconds: dict[str, float]
    """By a node's identity, so only for the steps that the pilot ran at full size."""
    values: list[list[float]]


@dataclass(frozen=True)
class Work:
    """A step that some arms share."""

    step: str
    kind: str
    arms: list[str]
    scale: str | None
    runs: int
    cached: int
    seconds: float | None
    """For the runs that are not cached. None if nothing says how long it takes."""
    bytes: float


@dataclass(frozen=True)
class Reach:
    """What one test can detect."""

    prediction: str
    claim: str
    detectable_spreads: float
    """The distance past the threshold that is supported four times in five, in spreads."""
    spread: float | None
    spread_from: str | None
    detectable: float | None
    """That distance in the metric's own unit."""
    detectable_value: float | None
    """The true value at that distance."""
    expect: float | None
    power: float | None
    """The chance of `supported` if `expect` is the truth."""


@dataclass(frozen=True)
class Forecast:
    study: str
    title: str
    theory: str
    arms: list[str]
    seeds: list[int]
    unit: str
    steps: list[Work]
    seconds: float | None
    bytes: float
    false_support: float
    tests: list[Reach]
    warnings: list[str]


def pilot_key(draft: Draft) -> str:
    return f"studies/{draft.study}/pilot-{draft.written[:16]}.json"


def forecast(draft: Draft, cache: Cache | None) -> Forecast:
    design = draft.design
    try:
        piloted = Piloted.model_validate_json((cache and cache.store.read(pilot_key(draft))) or b"")
    except ValueError:
        piloted = Piloted(seconds={}, values=[[] for _ in design.tests])
    steps = _work(draft.plan, cache, design.seeds, piloted.seconds)
    power = Power(design.unit, len(design.seeds), len(design.tests))
    tests = [
        _reach(test, power, *_spread(draft, test, values))
        for test, values in zip(design.tests, piloted.values, strict=True)
    ]
    times = [work.seconds for work in steps if work.seconds is not None]
    return Forecast(
        study=draft.study,
        title=design.title,
        theory=design.theory,
        arms=list(design.arms),
        seeds=design.seeds,
        unit=design.unit,
        steps=steps,
        seconds=sum(times) if len(times) == len(steps) else None,
        bytes=sum(work.bytes for work in steps),
        false_support=power.false_support,
        tests=tests,
        warnings=[
            f"{each.prediction} would be supported only {each.power:.0%} of the time if it is as "
            "you expect. Add seeds, or measure each more closely."
            for each in tests
            if each.power is not None and each.power < POWER
        ],
    )


def room_needed(plan: Plan, cache: Cache, seeds: Sequence[int]) -> int:
    return int(sum(work.bytes for work in _work(plan, cache, seeds, {})))


def _work(
    plan: Plan, cache: Cache | None, seeds: Sequence[int], timed: dict[str, float]
) -> list[Work]:
    sharing: dict[str, list[Node]] = {}
    for node in plan:
        sharing.setdefault(node.identity, []).append(node)
    steps = []
    for identity, (node, *others) in sharing.items():
        stored = [
            entry.done.seconds for seed in seeds if cache and (entry := cache.peek(node, seed))
        ]
        left = len(seeds) - len(stored)
        cost = node.step.cost({text: each.step for text, each in node.upstream.items()})
        each = sum(stored) / len(stored) if stored else timed.get(identity, cost and cost.seconds)
        steps.append(
            Work(
                step=node.name,
                kind=node.kind.name,
                arms=[one.arm for one in (node, *others)],
                scale=node.step.extent(),
                runs=len(seeds),
                cached=len(stored),
                seconds=None if each is None else each * left,
                bytes=cost.bytes * left if cost else 0,
            )
        )
    return steps


def _spread(draft: Draft, test: Test, piloted: list[float]) -> tuple[float | None, str | None]:
    """The standard deviation of a seed's value, and where that figure comes from."""
    modelled = [s for node in draft.measured(test) if (s := node.step.spread(test.name))]
    noise = math.hypot(*(measuring for measuring, _ in modelled))
    if test.spread:
        # However steady the recipe, its games are no less noisy than their number makes them.
        return (test.spread, "`spread`") if test.spread >= noise else (noise, "the games alone")
    if modelled and draft.design.unit == "games":
        return noise, "the games"
    if modelled:
        between = math.hypot(*(seeds for _, seeds in modelled))
        return math.hypot(noise, between), "the games, and a guess at how seeds differ"
    if len(piloted) > 1 and (measured := deviation(piloted)):
        return measured, f"a pilot of {len(piloted)} seeds, so it is rough"
    return None, None


def _reach(test: Test, power: Power, spread: float | None, source: str | None) -> Reach:
    distance = spread and spread * power.detectable
    hoped = None if test.expect is None else abs(test.expect - test.threshold)
    return Reach(
        prediction=test.prediction,
        claim=test.claim,
        detectable_spreads=power.detectable,
        spread=spread,
        spread_from=source,
        detectable=distance,
        detectable_value=distance and test.threshold + test.direction * distance,
        expect=test.expect,
        power=power.chance(hoped / spread) if hoped and spread else None,
    )
