"""`study.toml` as its author wrote it. What the steps' settings mean is for `planning` to say."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, StrictInt, model_validator

from delegate.research.design.theory import Sentence
from delegate.research.layout import DEFINITION, REGISTRATION, STUDIES, folder_of, valid_id
from delegate.research.wording import suggestion
from delegate.runtime.documents import read_toml
from delegate.runtime.errors import InputError
from delegate.runtime.settings import Settings, validated

LEAST_SEEDS = 3
ONLY_ARM = "main"

StepTable = dict[str, Any]
Arms = dict[str, dict[str, StepTable]]
"""For each arm, the whole table of each of its steps, in the order in which they were written."""
Unit = Literal["seeds", "games"]
Number = Annotated[float, Field(strict=True, ge=-1e100, le=1e100)]


class Test(Settings):
    prediction: str
    """Which of the theory's predictions this tests."""
    metric: str
    """`STEP.NAME`."""
    arm: str = ONLY_ARM
    """The arm that is measured."""
    against: str | None = None
    """The arm whose value is taken from it, seed by seed. Without one, the arm's own value."""
    above: Number | None = None
    """The prediction is that the value lies above this."""
    below: Number | None = None
    """The prediction is that the value lies below this."""
    expect: Number | None = None
    """The value that you expect. `study check` says how likely the design is to detect it."""
    spread: Number | None = Field(None, gt=0)
    """The standard deviation that you expect of the value, from seed to seed."""
    exact: StrictBool = False
    """The measure has no noise, as a file's size has none, so seeds that all agree decide it."""

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give exactly one of `above` and `below`.")
        return self

    @property
    def threshold(self) -> float:
        threshold = self.below if self.above is None else self.above
        assert threshold is not None
        return threshold

    @property
    def direction(self) -> int:
        return 1 if self.below is None else -1

    @property
    def step(self) -> str:
        return self.metric.partition(".")[0]

    @property
    def name(self) -> str:
        return self.metric.partition(".")[2]

    @property
    def arms(self) -> list[str]:
        return [self.arm] if self.against is None else [self.arm, self.against]

    @property
    def subject(self) -> str:
        arms = "" if self.arms == [ONLY_ARM] else f" of {' minus '.join(self.arms)}"
        return self.metric + arms

    @property
    def claim(self) -> str:
        side = "above" if self.direction > 0 else "below"
        return f"{self.subject} is {side} {self.threshold:.12g}"


class Definition(Settings):
    model_config = ConfigDict(title="A study")

    title: Sentence
    theory: str
    """The id of a file in program/theories."""
    question: Sentence | None = None
    """What the report opens with, before the predictions."""
    seeds: list[Annotated[StrictInt, Field(ge=0, lt=2**63)]] = Field(min_length=1, max_length=1000)
    """Each is one independent run of every arm."""
    unit: Unit = "seeds"
    """What the interval is over. `games` takes one seed, and judges those checkpoints only."""
    code: list[str] | None = Field(None, min_length=1)
    """The files and folders that `command` steps depend on. By default all but the prose."""
    not_run: Sentence | None = None
    """Why the study is registered and left unrun. Removing this is no amendment."""
    steps: dict[str, StepTable] = Field(min_length=1, max_length=50)
    arms: Arms = Field(default_factory=dict, max_length=100)
    pilot: dict[str, StepTable] = Field(default_factory=dict)
    """Overrides for `--pilot`, as an arm's are."""
    tests: list[Test] = Field(min_length=1, max_length=100)

    @property
    def arm_names(self) -> list[str]:
        return list(self.arms) or [ONLY_ARM]

    @property
    def overrides(self) -> dict[str, dict[str, StepTable]]:
        """Those of each arm and of the pilot, by their place in the file."""
        return {f"arms.{arm}": table for arm, table in self.arms.items()} | {"pilot": self.pilot}

    def expanded(self) -> Arms:
        return {
            arm: {
                name: overridden(table, self.arms.get(arm, {}).get(name, {}))
                for name, table in self.steps.items()
                if arm in table.get("arms", [arm])
            }
            for arm in self.arm_names
        }


def overridden(table: StepTable, overrides: StepTable) -> StepTable:
    merged = table | overrides
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            merged[key] = overridden(table[key], value)
    return merged


def source_of(study: str) -> str:
    return f"{folder_of(study)}/{DEFINITION}"


def study_ids(root: Path) -> list[str]:
    return sorted(path.parent.name for path in (root / STUDIES).glob(f"*/{DEFINITION}"))


def load_definition(root: Path, study: str) -> Definition:
    source = source_of(study)
    if not (root / source).exists():
        cure = suggestion(study, study_ids(root), "studies")
        raise InputError(f"There is no {source}; {cure} `delegate study new {study}` makes one.")
    return parse_definition(read_toml(root / source), source)


def unregistered(root: Path, theory: str) -> dict[str, Definition]:
    """The theory's studies that are still being written, as far as they can be read."""
    drafts = {}
    for study in study_ids(root):
        with suppress(InputError):
            if not (root / folder_of(study) / REGISTRATION).exists():
                drafts[study] = load_definition(root, study)
    return {study: draft for study, draft in drafts.items() if draft.theory == theory}


def parse_definition(values: Mapping[str, Any], source: str) -> Definition:
    try:
        json.dumps(values, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{source} holds a date, `inf` or `nan`. Write finite numbers, and quote dates."
        ) from error
    if isinstance(tests := values.get("tests"), list):
        for number, test in enumerate(tests, 1):
            validated(Test, test, f"{source}: test {number}")
    definition = validated(Definition, values, source)
    _check_seeds(definition, source)
    _check_names(definition, source)
    if len(definition.arms) != 1:
        return definition
    only = {"arm": definition.arm_names[0]}
    tests = [
        t if "arm" in t.model_fields_set else t.model_copy(update=only) for t in definition.tests
    ]
    return definition.model_copy(update={"tests": tests})


def _check_seeds(definition: Definition, source: str) -> None:
    seeds = definition.seeds
    if len(set(seeds)) < len(seeds):
        raise InputError(f"{source}: seeds: one is given twice, and would count twice. Remove it.")
    if definition.unit == "games" and len(seeds) > 1:
        raise InputError(
            f'{source}: seeds: `unit = "games"` judges one training run. Give one seed, or '
            "remove `unit`."
        )
    if definition.unit == "seeds" and len(seeds) < LEAST_SEEDS:
        raise InputError(
            f"{source}: seeds: an interval needs at least {LEAST_SEEDS}. Add some, or give one "
            'seed and `unit = "games"` for a verdict on those checkpoints only.'
        )


def _check_names(definition: Definition, source: str) -> None:
    arms, steps = definition.arm_names, definition.steps
    for name in (*arms, *steps):
        valid_id(name, f"a step or an arm in {source}")
    for name, table in steps.items():
        if not isinstance(only := table.get("arms", arms), list) or not only:
            raise InputError(f"{source}: steps.{name}.arms: list the arms that run this step.")
        for arm in only:
            if arm not in arms:
                cure = suggestion(str(arm), arms, "arms")
                raise InputError(f"{source}: steps.{name}.arms: there is no arm {arm!r}; {cure}")
    for place, overrides in definition.overrides.items():
        for name, table in overrides.items():
            if name not in steps:
                cure = suggestion(name, steps, "steps")
                raise InputError(f"{source}: {place}.{name}: there is no such step; {cure}")
            if "arms" in table:
                raise InputError(f"{source}: {place}.{name}.arms: move it to [steps.{name}].")
