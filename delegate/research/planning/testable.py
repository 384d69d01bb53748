"""Refusing a test that cannot fail, cannot succeed, or compares figures that do not compare."""

import math

from delegate.research.design.definition import Definition
from delegate.research.design.tests import Test
from delegate.research.planning.graph import StepGraph, StepNode
from delegate.research.planning.trends import with_weights
from delegate.research.site import Opinion
from delegate.research.steps import TIMES, Metric
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError

Opinions = dict[StepNode, Opinion]


def checked_test(
    test: Test, definition: Definition, graph: StepGraph, opinions: Opinions, place: str
) -> Test:
    """The test as it is registered."""
    if definition.unit == "games" and (test.log or test.trend is not None):
        raise InputError(f"{place}: `trend` and `log` are judged over seeds. Remove `unit`.")
    if test.trend is not None:
        test = with_weights(test, definition, graph.filled(), place)
    nodes = [_measured(test, arm, graph, place) for arm in test.arms]
    metrics = [_metric(test, node, definition, place) for node in nodes]
    if (
        test.log
        and any(node.kind.name in ("match", "rate") for node in nodes)
        and test.name not in TIMES
    ):
        raise InputError(f"{place}: log: Elo is on a log scale already. Remove `log`.")
    if len(nodes) > 1:
        _require_comparable(test, nodes, opinions, place)
    _require_fallible(test, metrics, place)
    return test


def _measured(test: Test, arm: str, graph: StepGraph, place: str) -> StepNode:
    if arm not in graph.arms:
        key = "arm" if arm == test.arm else "against"
        fault = f"there is no arm {arm!r}" if key in test.model_fields_set else "it is missing"
        raise InputError(f"{place}: {key}: {fault}; {suggestion(arm, graph.arms, 'arms')}")
    if test.step not in graph.arms[arm] or not test.name:
        cure = suggestion(test.step, graph.arms[arm], "steps")
        raise InputError(
            f"{place}: metric: {test.metric!r} is not STEP.NAME for a step of arm {arm}; {cure}"
        )
    return graph.arms[arm][test.step]


def _metric(test: Test, node: StepNode, definition: Definition, place: str) -> Metric:
    if node.step.metrics is None:
        return Metric()
    known = {**node.step.metrics, **TIMES}
    if test.name not in known:
        cure = suggestion(test.name, known, "metrics")
        raise InputError(f"{place}: metric: a {node.kind.name} step has no {test.name!r}; {cure}")
    if definition.unit == "games" and not known[test.name].has_interval:
        raise InputError(
            f'{place}: metric: {test.metric} has no interval over games, which `unit = "games"` '
            "needs. Test one that has, or use three seeds or more."
        )
    return known[test.name]


def _require_comparable(test: Test, nodes: list[StepNode], opinions: Opinions, place: str) -> None:
    first = nodes[0]
    if all(node.identity == first.identity for node in nodes):
        raise InputError(
            f"{place} cannot fail or succeed: {first.arm} and {nodes[-1].arm} run the very same "
            f"`{test.step}`, so they differ by exactly 0. Make the arms differ."
        )
    own = opinions[first].yardsticks.get(test.name)
    for node in nodes:
        if (other := opinions[node].yardsticks.get(test.name)) != own:
            raise InputError(
                f"{place}: {test.metric} is measured on {own} in {first.arm}, and on {other} in "
                f"{node.arm}, so the figures do not compare. Measure both arms alike."
            )


def _range_of(test: Test, metrics: list[Metric]) -> tuple[float, float]:
    if test.log and len(metrics) > 1:
        return 0, math.inf
    ends = [
        sorted([weight * metric.least, weight * metric.most])
        for weight, metric in zip(test.weights, metrics, strict=True)
        if weight
    ]
    return sum(least for least, _ in ends), sum(most for _, most in ends)


def _require_fallible(test: Test, metrics: list[Metric], place: str) -> None:
    least, most = _range_of(test, metrics)
    if not least < test.threshold < most:
        certain = (test.threshold <= least) == (test.direction > 0)
        raise InputError(
            f"{place} cannot {'fail' if certain else 'succeed'}: it says that {test.claim}, and "
            f"that value always lies from {least:g} to {most:g}. Choose a threshold in between."
        )
    if test.expect is not None and test.direction * (test.expect - test.threshold) <= 0:
        raise InputError(
            f"{place}: expect: {test.expect:g} is not on the predicted side of the threshold."
        )
