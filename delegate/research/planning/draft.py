"""A definition that has passed every check that costs no compute, and so may be registered."""

from dataclasses import dataclass

from delegate.research.checkout import Checkout
from delegate.research.design.definition import (
    Definition,
    Test,
    load_definition,
    overridden,
    source_of,
)
from delegate.research.design.registration import Design
from delegate.research.design.theory import load_theory
from delegate.research.planning.graph import StepGraph, StepNode
from delegate.research.site import Opinion, Site, StepQuestion
from delegate.research.steps import TIMES, Metric
from delegate.research.wording import suggestion
from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.output import counted
from delegate.runtime.settings import nearest


@dataclass(frozen=True)
class Draft:
    study: str
    definition: Definition
    graph: StepGraph
    design: Design

    @property
    def written(self) -> str:
        """A hash of what the author wrote, without defaults, which a release may change."""
        chosen = self.definition.model_dump(exclude_unset=True, exclude={"not_run", "pilot"})
        return hashing.of_value([chosen, self.design.predictions, self.design.inputs])

    def pilot_graph(self) -> StepGraph:
        """Each step as its kind shrinks it, under the overrides of `[pilot]`."""
        written = self.definition.expanded()
        arms = {
            arm: {
                name: overridden(
                    overridden(written[arm][name], dict(node.step.for_pilot())),
                    self.definition.pilot.get(name, {}),
                )
                for name, node in nodes.items()
            }
            for arm, nodes in self.graph.arms.items()
        }
        return StepGraph(arms, self.graph.site, f"{self.graph.source}, as a pilot")

    def measured(self, test: Test) -> list[StepNode]:
        return [self.graph.arms[arm][test.step] for arm in test.arms]

    def scale(self, test: Test) -> str:
        """The network, the data and the seeds behind a test, in a few words."""
        sizes: dict[str, dict[str, None]] = {}
        for each in (one for last in self.measured(test) for one in last.lineage):
            words = each.step.extent() if isinstance(each, StepNode) else each.name
            if words:
                sizes.setdefault(each.name, {})[words] = None
        seeds = counted(len(self.design.seeds), "seed")
        if self.design.unit == "games":
            seeds += ", over games: these checkpoints only"
        return "; ".join([*(" / ".join(words) for words in sizes.values()), seeds])


def load_draft(checkout: Checkout, study: str, site: Site | None = None) -> Draft:
    definition, source = load_definition(checkout.root, study), source_of(study)
    theory = load_theory(checkout.root, definition.theory, f"{source}: theory: ")
    graph = StepGraph(definition.expanded(), site or Site(checkout), source)
    _check_overrides(definition, source)
    opinions = _opinions(graph, definition.tests)
    for node, opinion in opinions.items():
        if opinion.objection:
            raise InputError(f"{graph.place(node.arm, node.name)}: {opinion.objection}")
    for path in definition.code or ():
        if path.startswith(("/", "..")) or not (checkout.root / path).exists():
            raise InputError(f"{source}: code: {path!r} is not in the repository. Check the path.")
    for number, test in enumerate(definition.tests, 1):
        place = f"{source}: test {number}"
        if test.prediction not in theory.predictions:
            cure = suggestion(test.prediction, theory.predictions, "predictions")
            raise InputError(f"{place}: prediction: {theory.id} has no {test.prediction!r}; {cure}")
        keys = ["arm"] if test.against is None else ["arm", "against"]
        nodes = [_measured(test, key, graph, place) for key in keys]
        metrics = [_metric(test, node, definition, place) for node in nodes]
        if test.against is not None:
            _require_comparable(test, nodes, opinions, place)
        _require_fallible(test, metrics, place)
    design = Design(
        **definition.model_dump(include={"title", "theory", "question", "seeds", "unit", "code"}),
        predictions={t.prediction: theory.predictions[t.prediction] for t in definition.tests},
        inputs={text: each.identity for text, each in graph.existing.items()},
        arms=graph.filled(),
        tests=definition.tests,
    )
    return Draft(study, definition, graph, design)


def _opinions(graph: StepGraph, tests: list[Test]) -> dict[StepNode, Opinion]:
    def compared(node: StepNode) -> list[str]:
        names = [t.name for t in tests if t.against and t.step == node.name and node.arm in t.arms]
        known = node.step.metrics
        return [name for name in names if known is None or name in {**known, **TIMES}]

    questions = [StepQuestion(node.step, node.origins, compared(node)) for node in graph]
    return dict(zip(graph, graph.site.examine(questions), strict=True))


def _check_overrides(definition: Definition, source: str) -> None:
    """A command accepts any key, so a typo is found by comparing with the step's own keys."""
    for place, overrides in definition.overrides.items():
        for name, table in overrides.items():
            step = definition.steps[name]
            if step.get("kind") != "command":
                continue
            declared = _keys(step)
            for key in _keys(table) - declared:
                if guess := nearest(key, declared - _keys(table)):
                    raise InputError(
                        f"{source}: {place}.{name}.{key}: unknown key; did you mean `{guess}`? "
                        f"If not, give it a value under [steps.{name}] too."
                    )


def _keys(table: dict[str, object]) -> set[str]:
    params = table.get("params")
    return {*table, *(params if isinstance(params, dict) else ())} - {"params"}


def _measured(test: Test, key: str, graph: StepGraph, place: str) -> StepNode:
    arm = getattr(test, key)
    if arm not in graph.arms:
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


def _require_comparable(
    test: Test, nodes: list[StepNode], opinions: dict[StepNode, Opinion], place: str
) -> None:
    if nodes[0].identity == nodes[1].identity:
        raise InputError(
            f"{place} cannot fail or succeed: {test.arm} and {test.against} run the very same "
            f"`{test.step}`, so they differ by exactly 0. Make the arms differ."
        )
    own, other = (opinions[node].yardsticks.get(test.name) for node in nodes)
    if own != other:
        raise InputError(
            f"{place}: {test.metric} is measured on {own} in {test.arm}, and on {other} in "
            f"{test.against}, so the figures do not compare. Measure both arms alike."
        )


def _require_fallible(test: Test, metrics: list[Metric], place: str) -> None:
    least, most = metrics[0].least, metrics[0].most
    if test.against is not None:
        least, most = least - metrics[1].most, most - metrics[1].least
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
