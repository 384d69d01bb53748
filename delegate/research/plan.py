"""The steps of every arm, with their settings checked and their inputs found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from delegate.research import hashing
from delegate.research.checkout import Checkout
from delegate.research.definition import Arms, Table
from delegate.research.steps import ANYTHING, Input, Kind, Origins, Step, kinds
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.settings import validated
from delegate.runtime.store import Store, is_url


@dataclass(frozen=True)
class Existing:
    """A file or folder that was there before the study."""

    name: str
    path: Path | None
    """None in a bucket, where its name is its URL."""
    identity: str

    @property
    def lineage(self) -> list["Existing"]:
        return [self]


@dataclass(frozen=True, eq=False)
class Node:
    """One step of one arm."""

    arm: str
    name: str
    kind: Kind
    step: Step
    inputs: Mapping[str, "Node | Existing"]

    @cached_property
    def table(self) -> Table:
        """As it could be written, with every default filled in."""
        settings = self.step.model_dump(mode="json", by_alias=True, exclude={"seed"})
        return {"kind": self.kind.name, **settings}

    @cached_property
    def identity(self) -> str:
        """Equal for the nodes that do the same work when given the same seed."""
        inputs = {text: source.identity for text, source in self.inputs.items()}
        arm = self.arm if self.step.sees_arm() else None
        return hashing.of_value([self.name, arm, self.table, inputs])

    @property
    def upstream(self) -> dict[str, "Node"]:
        return {text: node for text, node in self.inputs.items() if isinstance(node, Node)}

    @property
    def origins(self) -> Origins:
        return {text: [one.identity for one in each.lineage] for text, each in self.inputs.items()}

    @cached_property
    def lineage(self) -> list["Node | Existing"]:
        """All that it rests on, and then itself."""
        before = (each for source in self.inputs.values() for each in source.lineage)
        return [*dict.fromkeys(before), self]


class Plan:
    def __init__(self, arms: Arms, checkout: Checkout, source: str) -> None:
        self.source = source
        self.existing: dict[str, Existing] = {}
        self._tables, self._checkout = arms, checkout
        self._nodes: dict[tuple[str, str], Node] = {}
        self.arms = {
            arm: {name: self._node(arm, name, ()) for name in steps} for arm, steps in arms.items()
        }

    def __iter__(self) -> Iterator[Node]:
        """Every node, after those that it reads."""
        return iter(self._nodes.values())

    def filled(self) -> Arms:
        return {
            arm: {name: node.table for name, node in nodes.items()}
            for arm, nodes in self.arms.items()
        }

    def place(self, arm: str, name: str) -> str:
        """The start of a message about a step."""
        return f"{self.source}: steps.{name}" + f" in arm {arm}" * (len(self._tables) > 1)

    def _node(self, arm: str, name: str, waiting: tuple[tuple[str, str], ...]) -> Node:
        if (arm, name) in self._nodes:
            return self._nodes[arm, name]
        place = self.place(arm, name)
        if (arm, name) in waiting:
            raise InputError(f"{place}: it needs its own result. Break the circle of inputs.")
        kind, step = _settle(self._tables[arm][name], place)
        names = list(self._tables[arm])
        inputs = {
            wanted.text: self._find(wanted, arm, place, (*waiting, (arm, name)))
            for wanted in step.sources(names[: names.index(name)])
        }
        return self._nodes.setdefault((arm, name), Node(arm, name, kind, step, inputs))

    def _find(
        self, wanted: Input, arm: str, place: str, waiting: tuple[tuple[str, str], ...]
    ) -> Node | Existing:
        text, place = wanted.text, f"{place}: {wanted.key}"
        steps = {name: (arm, name) for name in self._tables[arm]} | {
            f"{other}.{name}": (other, name) for other, own in self._tables.items() for name in own
        }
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
        if is_url(text) and text not in self.existing:
            if not (versions := Store(text).versions()):
                raise InputError(f"{place}: there is nothing at {text}. Check the URL.")
            self.existing[text] = Existing(text, None, hashing.of_value(versions))
        if text not in self.existing:
            if not text or not (path := self._checkout.find(text)):
                cure = suggestion(text, steps, "steps")
                raise InputError(f"{place}: {text!r} is neither a step nor a path; {cure}")
            self.existing[text] = Existing(text, path, hashing.of_path(path))
        return self.existing[text]


def _settle(table: Table, place: str) -> tuple[Kind, Step]:
    settings = {key: value for key, value in table.items() if key not in ("kind", "arms")}
    if "kind" not in table:
        typo = next(iter(get_close_matches("kind", settings, 1, 0.7)), None)
        cure = f"is `{typo}` meant to be it?" if typo else f"the kinds are {', '.join(kinds())}."
        raise InputError(f"{place}: `kind` is missing; {cure}")
    if (kind := kinds().get(str(table["kind"]))) is None:
        cure = suggestion(str(table["kind"]), kinds(), "kinds")
        raise InputError(f"{place}: kind: {table['kind']!r} is unknown; {cure}")
    if "seed" in settings:
        raise InputError(
            f"{place}: seed: each of the study's `seeds` gives the step its own. Remove the key."
        )
    return kind, validated(kind.load(), settings, place)
