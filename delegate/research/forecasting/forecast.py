"""Before a study runs: what it will do, what that will cost, and what it can detect."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel

from delegate.research.design.registration import Registration
from delegate.research.design.tests import Test
from delegate.research.design.theory import require_stated
from delegate.research.evidence.matches import MATCH
from delegate.research.evidence.precedents import Precedents
from delegate.research.evidence.recipes import claim_of
from delegate.research.evidence.runs import RecordedRun
from delegate.research.execution.cache import StepCache
from delegate.research.forecasting.power import POWER, MatchPower, Power, rule_of
from delegate.research.forecasting.spreads import Spread, noise_of, spread_of
from delegate.research.planning.draft import Draft
from delegate.research.planning.graph import StepGraph, StepNode
from delegate.research.program.attempts import precedents_in
from delegate.runtime.errors import InputError
from delegate.runtime.stored import Format

FORMAT = Format(1)


class Piloted(BaseModel):
    """What a pilot stores for the forecast. If it cannot be read, the forecast does without."""

    format: int = FORMAT.version
    seconds: dict[str, float]
    """By a node's identity, so only for the steps that the pilot ran at full size."""
    values: list[list[float]]


@dataclass(frozen=True)
class StepForecast:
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
class Sensitivity:
    """What one test can detect."""

    prediction: str
    claim: str
    attempt: int
    """Which attempt at the prediction the study's next run is."""
    level: float
    """How often that run counts as support, with the truth on the threshold."""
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
    theory: str | None
    arms: list[str]
    seeds: list[int]
    unit: str
    steps: list[StepForecast]
    seconds: float | None
    bytes: float
    false_support: float
    """The highest of its tests' levels."""
    tests: list[Sensitivity]
    warnings: list[str]


def pilot_key(draft: Draft) -> str:
    return f"studies/{draft.study}/pilot-{draft.written[:16]}.json"


def forecast(draft: Draft, cache: StepCache | None) -> Forecast:
    design = draft.design
    stored = cache.store.read(pilot_key(draft)) if cache else None
    try:
        piloted = Piloted.model_validate(FORMAT.read(stored or b"", pilot_key(draft)))
    except ValueError:
        piloted = Piloted(seconds={}, values=[[] for _ in design.tests])
    steps = _work(draft.graph, cache, design.seeds, piloted.seconds)
    precedents = precedents_in(draft.graph.site.checkout.root)
    run = _next_run(draft, precedents)
    tests = [
        _sensitivity(
            draft,
            test,
            precedents.place(run, test.prediction),
            spread_of(draft, test, precedents.runs, values),
        )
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
        false_support=max((each.level for each in tests), default=0),
        tests=tests,
        warnings=[*_weaknesses(tests), *_obstacles(run, precedents)],
    )


def room_needed(graph: StepGraph, cache: StepCache, seeds: Sequence[int]) -> int:
    return int(sum(work.bytes for work in _work(graph, cache, seeds, {})))


def _work(
    graph: StepGraph, cache: StepCache | None, seeds: Sequence[int], timed: dict[str, float]
) -> list[StepForecast]:
    sharing: dict[str, list[StepNode]] = {}
    for node in graph:
        sharing.setdefault(node.identity, []).append(node)
    steps = []
    for identity, (node, *others) in sharing.items():
        stored = [
            entry.done.seconds for seed in seeds if cache and (entry := cache.peek(node, seed))
        ]
        left = len(seeds) - len(stored)
        cost = node.step.cost({text: each.step for text, each in node.upstream.items()})
        known = [seconds for seconds in stored if seconds is not None]
        each = sum(known) / len(known) if known else timed.get(identity, cost and cost.seconds)
        steps.append(
            StepForecast(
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


def _next_run(draft: Draft, precedents: Precedents) -> RecordedRun:
    """The run that is under way, else a replication, else the first of a new registration."""
    own = [run for run in precedents.registered if run.registration.study == draft.study]
    latest = max(own, key=lambda run: (run.registration.number, run.number), default=None)
    if latest and latest.registration.written == draft.written:
        return latest if latest.missing else RecordedRun(latest.registration, latest.number + 1, [])
    design = draft.design
    registration = Registration(
        study=draft.study,
        number=latest.registration.number + 1 if latest else 1,
        registered=datetime.now(UTC).isoformat(timespec="milliseconds"),
        amends=None,
        not_run=None,
        design=design,
        rule=rule_of(design),
        scales=[],
        written=draft.written,
    )
    return RecordedRun(registration, 1, [])


def _sensitivity(draft: Draft, test: Test, attempt: int, spread: Spread | None) -> Sensitivity:
    design = draft.design
    power = Power(design.unit, len(design.seeds), len(design.tests), attempt)
    threshold = test.scaled(test.threshold)
    hoped = None if test.expect is None else abs(test.scaled(test.expect) - threshold)
    distance = chance = None
    if spread and (match := _match_power(draft, test, power, spread.value)):
        distance, chance = match.detectable, hoped and match.chance(hoped)
    elif spread:
        distance = spread.value * power.detectable
        chance = hoped and power.chance(hoped / spread.value)
    detected = distance and test.unscaled(threshold + test.direction * distance)
    if detected and test.log:
        distance = abs(detected - test.threshold)
    return Sensitivity(
        prediction=test.prediction,
        claim=claim_of(design, test),
        attempt=attempt,
        level=power.false_support,
        detectable_spreads=power.detectable,
        spread=spread and spread.value,
        spread_from=spread and spread.source,
        detectable=distance,
        detectable_value=detected,
        expect=test.expect,
        power=chance,
    )


def _match_power(draft: Draft, test: Test, power: Power, spread: float) -> MatchPower | None:
    table, modelled = draft.design.arms[test.arm][test.step], noise_of(draft, test)
    if table["kind"] != MATCH or test.name != "elo" or len(test.arms) > 1 or not modelled:
        return None
    noise = modelled[0]
    between = math.sqrt(max(spread**2 - noise**2, 0))
    return MatchPower(power, test.direction * test.threshold, table["pairs"], noise, between)


def _weaknesses(tests: Sequence[Sensitivity]) -> Iterator[str]:
    for each in tests:
        if each.spread and each.detectable is None:
            yield f"{each.prediction} has too few games: even a sweep could not support it."
        elif each.power is not None and each.power < POWER:
            yield (
                f"{each.prediction} would be supported only {each.power:.0%} of the time if it is "
                "as you expect. Add seeds, or measure each more closely."
            )


def _obstacles(run: RecordedRun, precedents: Precedents) -> Iterator[str]:
    design = run.registration.design
    try:
        require_stated(design.theory, design.predictions)
    except InputError as error:
        yield str(error)
    for prediction in design.predictions:
        if seen := precedents.seen_by(run, prediction):
            unused = max(
                seed for each in precedents.runs for seed in each.registration.design.seeds
            )
            yield (
                f"{prediction} could be refuted and not supported, because "
                f"{seen.registration.study} has shown results on these seeds. Use seeds above "
                f"{unused}."
            )
