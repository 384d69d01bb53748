"""A definition that has passed every check that costs no compute, and so may be registered."""

from collections import defaultdict
from dataclasses import dataclass

from delegate.research.checkout import Checkout
from delegate.research.confined.commit import commit_sites
from delegate.research.design.definition import Definition, load_definition, source_of
from delegate.research.design.grid import overridden
from delegate.research.design.registration import Design
from delegate.research.design.tests import Test
from delegate.research.design.theory import load_theory
from delegate.research.design.varied import values_of_key
from delegate.research.planning.commits import frozen_commits
from delegate.research.planning.graph import StepGraph, StepNode
from delegate.research.planning.testable import Opinions, checked_test
from delegate.research.site import Site, StepQuestion
from delegate.research.steps import TIMES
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
    incomparable: list[str]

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
        return StepGraph(
            arms, self.graph.site, f"{self.graph.source}, as a pilot", self.graph.commits
        )

    def measured(self, test: Test) -> list[StepNode]:
        return [self.graph.arms[arm][test.step] for arm in test.arms]

    def scale(self, test: Test) -> str:
        """The network, the data and the seeds behind a test, in a few words."""
        sizes: dict[str, dict[str, None]] = {}
        for each in (one for last in self.measured(test) for one in last.lineage):
            words = each.step.extent() if isinstance(each, StepNode) else each.name
            if words:
                sizes.setdefault(each.name, {})[words] = None
        if test.trend:
            along = values_of_key(self.design.arms, test.trend)
            least, most = (pick(along[arm] for arm in test.arms) for pick in (min, max))
            sizes[test.trend] = {f"{test.trend} from {least:g} to {most:g}": None}
        if commits := [self.design.commits[arm] for arm in test.arms if arm in self.design.commits]:
            sizes["[commits]"] = {f"commit {commit.id[:12]}": None for commit in commits}
        seeds = counted(len(self.design.seeds), "seed")
        if self.design.unit == "games":
            seeds += ", over games: these checkpoints only"
        return "; ".join([*(" / ".join(words) for words in sizes.values()), seeds])


def load_draft(
    checkout: Checkout, study: str, site: Site | None = None, amending: bool = False
) -> Draft:
    """`amending` looks up the revisions of `[commits]` again, though they are registered."""
    definition, source = load_definition(checkout.root, study), source_of(study)
    predictions = _predictions(checkout, definition, source)
    site = site or Site(checkout)
    commits = frozen_commits(site, study, definition, amending)
    graph = StepGraph(definition.expanded(), site, source, commit_sites(site, study, commits))
    _check_overrides(definition, source)
    for path in definition.code or ():
        if path.startswith(("/", "..")) or not (checkout.root / path).exists():
            raise InputError(f"{source}: code: {path!r} is not in the repository. Check the path.")
    opinions = _opinions(graph, definition.tests)
    for node, opinion in opinions.items():
        if opinion.objection:
            raise InputError(f"{graph.place(node.arm, node.name)}: {opinion.objection}")
    tests = [
        checked_test(test, definition, graph, opinions, f"{source}: test {number}")
        for number, test in enumerate(definition.tests, 1)
    ]
    design = Design(
        **definition.model_dump(include={"title", "theory", "question", "seeds", "unit", "code"}),
        predictions=predictions,
        inputs=graph.input_hashes,
        arms=graph.filled(),
        grid=definition.flat_grid,
        commits=commits,
        tests=tests,
    )
    return Draft(study, definition, graph, design, _incomparable(opinions))


def _predictions(checkout: Checkout, definition: Definition, source: str) -> dict[str, str]:
    """The wording of those that are tested."""
    if definition.theory is None:
        return {}
    theory = load_theory(checkout.root, definition.theory, f"{source}: theory: ")
    for number, test in enumerate(definition.tests, 1):
        if test.prediction not in theory.predictions:
            cure = suggestion(test.prediction, theory.predictions, "predictions")
            raise InputError(
                f"{source}: test {number}: prediction: "
                f"{theory.id} has no {test.prediction!r}; {cure}"
            )
    return {test.prediction: theory.predictions[test.prediction] for test in definition.tests}


def _opinions(graph: StepGraph, tests: list[Test]) -> Opinions:
    def metrics(node: StepNode) -> list[str]:
        if node.step.metrics is None:
            return [test.name for test in tests if test.step == node.name]
        return [
            *node.step.metrics,
            *(t.name for t in tests if t.step == node.name and t.name in TIMES),
        ]

    opinions = Opinions()
    for site in graph.sites:
        nodes = [node for node in graph if graph.site_of(node.arm) is site]
        questions = [StepQuestion(node.step, node.origins, metrics(node)) for node in nodes]
        opinions |= zip(nodes, site.examine(questions), strict=True)
    return opinions


def _incomparable(opinions: Opinions) -> list[str]:
    yardsticks = defaultdict(set)
    for node, opinion in opinions.items():
        for name, yardstick in opinion.yardsticks.items():
            yardsticks[f"{node.name}.{name}"].add(yardstick)
    return [metric for metric, found in yardsticks.items() if len(found) > 1]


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
