"""The steps of every arm, with their settings checked and their inputs found."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from delegate.research.confined.commit import CommitSite
from delegate.research.design.definition import Arms
from delegate.research.design.grid import StepTable, steps_by_name
from delegate.research.site import Site, WrittenStep
from delegate.research.steps import ANYTHING, TIMES, Input, Kind, Origins, Step
from delegate.research.wording import suggestion
from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.store import is_url


@dataclass(frozen=True)
class ExistingInput:
    """A file or folder that was there before the study."""

    name: str
    path: Path | None
    """None in a bucket, where its name is its URL."""
    identity: str

    @property
    def lineage(self) -> list["ExistingInput"]:
        return [self]


@dataclass(frozen=True, eq=False)
class StepNode:
    """One step of one arm."""

    arm: str
    name: str
    kind: Kind
    step: Step
    inputs: Mapping[str, "StepNode | ExistingInput"]
    commit: CommitSite | None
    """None if it runs the working tree."""

    @cached_property
    def table(self) -> StepTable:
        """As it could be written, with every default filled in."""
        return {"kind": self.kind.name, **self.step.filled_in()}

    @cached_property
    def identity(self) -> str:
        """Equal for the nodes that do the same work when given the same seed."""
        inputs = {text: source.identity for text, source in self.inputs.items()}
        arm = self.arm if self.step.sees_arm() else None
        code = [self.commit.code_of(self.kind, self.step)] if self.commit else []
        return hashing.of_value([self.name, arm, self.table, inputs, *code])

    def is_timed(self, tested: Iterable[str]) -> bool:
        """Whether any of its `tested` metrics comes from a clock."""
        metrics = {**TIMES, **(self.step.metrics or {})}
        return any(name in metrics and metrics[name].is_timing for name in tested)

    @property
    def upstream(self) -> dict[str, "StepNode"]:
        return {text: node for text, node in self.inputs.items() if isinstance(node, StepNode)}

    @property
    def origins(self) -> Origins:
        return {text: [one.identity for one in each.lineage] for text, each in self.inputs.items()}

    @cached_property
    def lineage(self) -> list["StepNode | ExistingInput"]:
        """Every step and input that it depends on, and then itself."""
        before = (each for source in self.inputs.values() for each in source.lineage)
        return [*dict.fromkeys(before), self]


class StepGraph:
    def __init__(
        self,
        arms: Arms,
        site: Site,
        source: str,
        commits: Mapping[str, CommitSite],
        is_registered: bool = False,
    ) -> None:
        self.site, self.source, self.commits = site, source, commits
        self.existing: dict[str, ExistingInput] = {}
        self._inputs: dict[tuple[Site, str], ExistingInput] = {}
        self._tables = arms
        self._written = {
            (arm, name): WrittenStep(
                table, list(steps)[:index], self.place(arm, name), is_registered
            )
            for arm, steps in arms.items()
            for index, (name, table) in enumerate(steps.items())
        }
        self._resolved: dict[tuple[str, str], tuple[Kind, Step]] = {}
        for each in self.sites:
            own = {key: step for key, step in self._written.items() if self.site_of(key[0]) is each}
            self._resolved |= zip(own, each.resolve(list(own.values())), strict=True)
        self._nodes: dict[tuple[str, str], StepNode] = {}
        self.arms = {
            arm: {name: self._node(arm, name, ()) for name in steps} for arm, steps in arms.items()
        }

    def __iter__(self) -> Iterator[StepNode]:
        """Every node, after those that it reads."""
        return iter(self._nodes.values())

    @property
    def sites(self) -> list[Site]:
        return list(dict.fromkeys(map(self.site_of, self._tables)))

    def site_of(self, arm: str) -> Site:
        return self.commits.get(arm, self.site)

    @property
    def input_hashes(self) -> dict[str, str]:
        return {name: existing.identity for name, existing in self.existing.items()}

    def filled(self) -> Arms:
        return {
            arm: {name: node.table for name, node in nodes.items()}
            for arm, nodes in self.arms.items()
        }

    def place(self, arm: str, name: str) -> str:
        """The start of a message about a step."""
        place = f"{self.source}: steps.{name}"
        return f"{place} in arm {arm}" if len(self._tables) > 1 else place

    def _node(self, arm: str, name: str, waiting: tuple[tuple[str, str], ...]) -> StepNode:
        if (arm, name) in self._nodes:
            return self._nodes[arm, name]
        place = self.place(arm, name)
        if (arm, name) in waiting:
            raise InputError(f"{place}: it needs its own result. Break the circle of inputs.")
        kind, step = self._resolved[arm, name]
        inputs = {
            wanted.text: self._find(wanted, arm, place, (*waiting, (arm, name)))
            for wanted in step.sources(self._written[arm, name].earlier)
        }
        return self._nodes.setdefault(
            (arm, name), StepNode(arm, name, kind, step, inputs, self.commits.get(arm))
        )

    def _find(
        self, wanted: Input, arm: str, place: str, waiting: tuple[tuple[str, str], ...]
    ) -> StepNode | ExistingInput:
        text, place = wanted.text, f"{place}: {wanted.key}"
        steps = steps_by_name(self._tables, arm)
        if text in steps:
            node = self._node(*steps[text], waiting)
            if wanted.wanted != ANYTHING and node.step.makes not in (wanted.wanted, ANYTHING):
                raise InputError(
                    f"{place}: {text!r} is a {node.kind.name} step, which makes no "
                    f"{wanted.wanted}. Name one that does."
                )
            return node
        if is_url(text) and wanted.wanted == "file":
            raise InputError(f"{place}: {text!r} is a URL. Download it, and name the file.")
        site = self.site_of(arm)
        if (site, text) not in self._inputs:
            try:
                found = look_up(site, text)
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
            if found is None and is_url(text):
                raise InputError(f"{place}: there is nothing at {text}. Check the URL.")
            if found is None:
                cure = suggestion(text, steps, "steps")
                raise InputError(f"{place}: {text!r} is neither a step nor a path; {cure}")
            self._inputs[site, text] = self.existing.setdefault(site.input_name(text), found)
        return self._inputs[site, text]


def look_up(site: Site, text: str) -> ExistingInput | None:
    """What is at a path or a URL now."""
    if is_url(text):
        versions = site.bucket(text).versions()
        return ExistingInput(text, None, hashing.of_value(versions)) if versions else None
    path = site.find(text) if text else None
    return ExistingInput(text, path, hashing.of_path(path)) if path else None
