"""`[grid]`: lists of values, of which every combination is an arm."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from delegate.runtime.errors import InputError

MOST_ARMS = 100
SEPARATOR = ","
"""Between the parts of an arm's name, as in `soft,lr=0.01,epochs=4`."""

StepTable = dict[str, Any]
Grid = dict[str, list[Any]]
"""The values of each `STEP.KEY`."""

_UNFIT_FOR_A_NAME = re.compile(r"[^A-Za-z0-9_.:+-]+")


def flattened(table: StepTable, prefix: str = "") -> StepTable:
    """Nested tables as dotted keys."""
    flat = StepTable()
    for key, value in table.items():
        flat |= (
            flattened(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else {prefix + key: value}
        )
    return flat


def overridden(table: StepTable, overrides: StepTable) -> StepTable:
    merged = table | overrides
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            merged[key] = overridden(table[key], value)
    return merged


def nested(key: str, value: object) -> StepTable:
    """`a.b = value` as TOML reads it."""
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


def check_grid(grid: Grid, arms: Mapping[str, StepTable], source: str) -> None:
    for key, values in grid.items():
        place = f"{source}: grid.{key}"
        if not re.fullmatch(r"[\w-]+(\.[\w-]+){1,9}", key):
            raise InputError(f"{place}: name a step's setting, as in `net.lr = [0.01, 0.03]`.")
        if not isinstance(values, list) or not values:
            raise InputError(f"{place}: list its values, as in `{key} = [1, 2, 4]`.")
    if (count := max(len(arms), 1) * math.prod(map(len, grid.values()))) > MOST_ARMS:
        raise InputError(f"{source} has {count:,} arms, and the limit is {MOST_ARMS}. Use fewer.")
    for key, values in grid.items():
        place = f"{source}: grid.{key}"
        if any(value in values[:index] for index, value in enumerate(values)):
            raise InputError(f"{place}: a value is given twice. Remove it.")
        for arm, overrides in arms.items():
            if key in flattened(overrides):
                raise InputError(f"{place}: [arms.{arm}] sets it too. Remove one of them.")


def crossed(arms: Mapping[str, StepTable], grid: Grid) -> dict[str, StepTable]:
    """The overrides of each of `arms` at each point of the grid, by the new arm's name."""
    bases = list(arms.items()) or [("", {})]
    axes = [list(_points(key, grid)) for key in grid]
    found = {}
    for parts in itertools.product(bases, *axes):
        overrides = StepTable()
        for _, table in parts:
            overrides = overridden(overrides, table)
        found[SEPARATOR.join(name for name, _ in parts if name)] = overrides
    return found


def is_among(arm: str, family: str) -> bool:
    """Whether `family` is the arm's name or a part of it, as `soft` is of `soft,lr=0.01`."""
    return set(family.split(SEPARATOR)) <= set(arm.split(SEPARATOR))


def steps_by_name(
    arms: Mapping[str, Mapping[str, StepTable]], arm: str
) -> dict[str, tuple[str, str]]:
    """The arm and the step that each `STEP` and `ARM.STEP` stands for, as an input in `arm`.

    In `soft,lr=0.01`, `hard.net` is the step of `hard,lr=0.01`.
    """
    found, point = {name: (arm, name) for name in arms[arm]}, arm.partition(SEPARATOR)[2]
    for other, steps in arms.items():
        base, _, others_point = other.partition(SEPARATOR)
        for prefix in (other, base) if others_point == point else (other,):
            found |= {f"{prefix}.{name}": (other, name) for name in steps}
    return found


def _points(key: str, grid: Grid) -> Iterator[tuple[str, StepTable]]:
    """Each value's part of an arm's name, and its overrides."""
    last = key.rpartition(".")[2]
    label = last if sum(each.endswith(f".{last}") for each in grid) == 1 else key
    texts = [value if isinstance(value, str) else json.dumps(value) for value in grid[key]]
    # Commands put an arm's name into file names. Values that then look alike are numbered.
    texts = [_UNFIT_FOR_A_NAME.sub("_", text.rpartition("/")[2]).strip("_")[:40] for text in texts]
    are_fit = all(texts) and len({*texts}) == len(texts)
    for number, (text, value) in enumerate(zip(texts, grid[key], strict=True), 1):
        yield f"{label}={text}" if are_fit else f"{label}-{number}", nested(key, value)
