"""`study.toml` as its author wrote it. What the steps' settings mean is for `planning` to say."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictInt, field_validator

from delegate.research.design.grid import (
    MOST_ARMS,
    Grid,
    StepTable,
    check_grid,
    crossed,
    flattened,
    is_among,
    nested,
    overridden,
)
from delegate.research.design.tests import ONLY_ARM, Test
from delegate.research.design.theory import Sentence
from delegate.research.layout import DEFINITION, REGISTRATION, STUDIES, folder_of, valid_id
from delegate.research.wording import suggestion
from delegate.runtime.documents import read_toml
from delegate.runtime.errors import InputError
from delegate.runtime.settings import Settings, validated

LEAST_SEEDS = 3

Arms = dict[str, dict[str, StepTable]]
"""For each arm, the whole table of each of its steps, in the order in which they were written."""
Unit = Literal["seeds", "games"]


class Definition(Settings):
    model_config = ConfigDict(title="A study")

    title: Sentence
    """The report's heading."""
    theory: str | None = None
    """The id of a file in program/theories. A study with tests needs one."""
    question: Sentence | None = None
    """What the report opens with, before the predictions."""
    seeds: list[Annotated[StrictInt, Field(ge=0, lt=2**63)]] = Field(min_length=1, max_length=1000)
    """Each is one independent run of every arm. An interval over seeds needs at least three."""
    unit: Unit = "seeds"
    """What the interval is over. `games` takes one seed, and judges those checkpoints only."""
    code: list[str] | None = Field(None, min_length=1)
    """The files and folders that `command` steps depend on. By default all but Markdown,
    `program/`, `briefs/`, `summaries/`, `docs/`, `tests/` and other studies."""
    not_run: Sentence | None = None
    """Why the study is registered and left unrun. Removing this is no amendment."""
    steps: dict[str, StepTable] = Field(min_length=1, max_length=50)
    """Each `[steps.NAME]` has a `kind` and its keys. `arms = [...]` keeps it to those arms."""
    arms: Arms = Field(default_factory=dict, max_length=MOST_ARMS)
    """Each `[arms.NAME]` has overrides, as `STEP.KEY = VALUE`. Without any, one arm is `main`."""
    grid: StepTable = Field(default_factory=dict)
    """Lists of values, as `STEP.KEY = [...]`. Every combination is an arm."""
    commits: dict[str, str] = Field(default_factory=dict, max_length=MOST_ARMS)
    """For an arm, the git revision whose code it runs. It is frozen at registration."""
    build: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] | None = None
    """The shell lines that build each of `commits`. By default, `setup` in delegate.toml."""
    pilot: dict[str, StepTable] = Field(default_factory=dict)
    """Overrides for `--pilot`, as an arm's are."""
    tests: list[Test] = Field(default_factory=list, max_length=100)
    """Without any, the study is exploratory: it runs and reports, and is never evidence."""

    @field_validator("build", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @property
    def flat_grid(self) -> Grid:
        return flattened(self.grid)

    @property
    def named_arms(self) -> Arms:
        """The overrides of the arms that `[commits]` and `[arms]` name."""
        return {arm: {} for arm in self.commits} | self.arms

    @cached_property
    def overrides_by_arm(self) -> Arms:
        """Those of every arm that runs."""
        if self.flat_grid:
            return crossed(self.named_arms, self.flat_grid)
        return self.named_arms or {ONLY_ARM: {}}

    @property
    def arm_names(self) -> list[str]:
        return list(self.overrides_by_arm)

    @property
    def overrides(self) -> dict[str, dict[str, StepTable]]:
        """Those of each arm, of the grid and of the pilot, by their place in the file."""
        grid = StepTable()
        for key, values in self.flat_grid.items():
            grid = overridden(grid, nested(key, values[0]))
        of_arms = {f"arms.{arm}": table for arm, table in self.arms.items()}
        return of_arms | {"grid": grid, "pilot": self.pilot}

    def revision_of(self, arm: str) -> str | None:
        """None for an arm that runs the working tree."""
        return next((text for name, text in self.commits.items() if is_among(arm, name)), None)

    def expanded(self) -> Arms:
        return {
            arm: {
                name: overridden(table, overrides.get(name, {}))
                for name, table in self.steps.items()
                if any(is_among(arm, family) for family in table.get("arms", [arm]))
            }
            for arm, overrides in self.overrides_by_arm.items()
        }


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
    if definition.tests and definition.theory is None:
        raise InputError(
            f"{source}: theory: it is missing. Name the one whose predictions are tested."
        )
    if definition.build is not None and not definition.commits:
        raise InputError(
            f"{source}: build: there are no [commits] to build. Add some, or remove it."
        )
    check_grid(definition.flat_grid, definition.named_arms, source)
    _check_seeds(definition, source)
    _check_names(definition, source)
    if len(definition.arm_names) != 1 or not (definition.named_arms or definition.flat_grid):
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
    if definition.tests and definition.unit == "seeds" and len(seeds) < LEAST_SEEDS:
        raise InputError(
            f"{source}: seeds: an interval needs at least {LEAST_SEEDS}. Add some, or give one "
            'seed and `unit = "games"` for a verdict on those checkpoints only.'
        )


def _check_names(definition: Definition, source: str) -> None:
    arms, steps = definition.arm_names, definition.steps
    for name in (*definition.named_arms, *steps):
        valid_id(name, f"a step or an arm in {source}")
    for name, table in steps.items():
        if not isinstance(only := table.get("arms", arms), list) or not only:
            raise InputError(f"{source}: steps.{name}.arms: list the arms that run this step.")
        for arm in only:
            if not (isinstance(arm, str) and any(is_among(each, arm) for each in arms)):
                cure = suggestion(str(arm), arms, "arms")
                raise InputError(f"{source}: steps.{name}.arms: there is no arm {arm!r}; {cure}")
    for place, overrides in definition.overrides.items():
        for name, table in overrides.items():
            if name not in steps:
                cure = suggestion(name, steps, "steps")
                raise InputError(f"{source}: {place}.{name}: there is no such step; {cure}")
            if "arms" in table:
                raise InputError(f"{source}: {place}.{name}.arms: move it to [steps.{name}].")
