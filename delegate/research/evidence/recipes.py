"""What a registered design says of its steps, read without loading any kind of step."""

import json
from collections.abc import Iterable
from functools import cached_property

from delegate.research.design.grid import StepTable, steps_by_name
from delegate.research.design.registration import Design
from delegate.research.design.tests import Test
from delegate.research.evidence.matches import MATCH
from delegate.research.evidence.ratings import RATE
from delegate.runtime import hashing

ArmStep = tuple[str, str]
"""An arm, and the name of one of its steps."""

_INCIDENTAL = {"describe", "timeout_minutes", "threads", "defaults"}
_SIZES = {MATCH: "pairs", RATE: "games"}
"""Left out of a recipe, because a longer match begins with the games of a shorter one."""


class Recipes:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._known: dict[ArmStep, str] = {}

    def of(self, place: ArmStep) -> str:
        """Equal for steps that make or measure the same thing, whatever they are called."""
        if place not in self._known:
            self._known[place] = ""  # Ends the recursion if a setting's value is this step's name.
            table, sources = self._table(place), self._sources[place]
            left_out = {*_INCIDENTAL, _SIZES.get(table["kind"]), *sources}
            settings = {k: v for k, v in table.items() if v is not None and k not in left_out}
            inputs = {key: [self.of(each) for each in found] for key, found in sources.items()}
            # A command's `inputs` may also name paths.
            paths = [self._design.inputs.get(text) for text in table.get("inputs") or ()]
            sees_arm = table["kind"] == "command" and not table.get("shared")
            arm = place[0] if sees_arm else None
            commit = self._design.commits.get(place[0])
            terms = [settings, inputs, [*filter(None, paths)], arm, commit and commit.id]
            self._known[place] = hashing.of_value(terms)
        return self._known[place]

    def behind(self, test: Test) -> list[ArmStep]:
        """The steps that a test measures, and all that they rest on."""
        found = [(arm, test.step) for arm in test.arms]
        for place in found:
            sources = (each for places in self._sources[place].values() for each in places)
            found += [each for each in dict.fromkeys(sources) if each not in found]
        return found

    def _table(self, place: ArmStep) -> StepTable:
        return self._design.arms[place[0]][place[1]]

    @cached_property
    def _sources(self) -> dict[ArmStep, dict[str, list[ArmStep]]]:
        """For each step, the steps that each of its settings names."""
        arms, sources = self._design.arms, {}
        for arm, steps in arms.items():
            named = steps_by_name(arms, arm)
            for index, (name, table) in enumerate(steps.items()):
                own = {
                    key: [named[value]]
                    for key, value in table.items()
                    if isinstance(value, str) and value in named and key != "kind"
                }
                if table["kind"] == "command":
                    inputs = list(steps)[:index] if table.get("inputs") is None else table["inputs"]
                    own["inputs"] = [named[text] for text in inputs if text in named]
                sources[arm, name] = own
        return sources


def kinds_in(design: Design, arms: Iterable[str] | None = None) -> frozenset[str]:
    chosen = design.arms if arms is None else arms
    return frozenset(table["kind"] for arm in chosen for table in design.arms[arm].values())


def claim_of(design: Design, test: Test) -> str:
    """The test's claim, and who played whom if it is about games."""
    pairings = [_pairing(design, arm, design.arms[arm][test.step]) for arm in test.arms]
    if None in pairings or test.trend or test.name in ("seconds", "cpu_seconds"):
        return test.claim
    return f"{test.claim}: {', minus '.join(map(str, pairings))}"


def _pairing(design: Design, arm: str, table: StepTable) -> str | None:
    def player(key: str, side: str = "") -> str:
        name = table[key]
        if name in design.arms[arm] and len(design.arms) > 1:
            name = f"{arm}.{name}"
        own = [f"{key} = {json.dumps(value)}" for key, value in table.get(side, {}).items()]
        return f"{name} ({', '.join(own)})" if own else str(name)

    if table["kind"] == MATCH:
        return f"{player('player', 'a')} against {player('opponent', 'b')}"
    if table["kind"] != RATE:
        return None
    if table.get("anchor") is not None:
        return f"{player('player')} against Stockfish at UCI_Elo {table['anchor']}"
    rung = "" if table.get("rung") is None else f"rung {table['rung']} of "
    return f"{player('player')} against {rung}the Stockfish ladder"
