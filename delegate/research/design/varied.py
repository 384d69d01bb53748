"""The settings in which a study's arms differ."""

from typing import Any

from delegate.research.design.definition import Arms
from delegate.research.design.grid import StepTable, flattened
from delegate.research.design.registration import Design

_PARAMS = "params."


def settings_of(steps: dict[str, StepTable]) -> StepTable:
    """An arm's settings by `STEP.KEY`. A command's parameters go without their `params.`."""
    return {
        f"{step}.{key.removeprefix(_PARAMS)}": value
        for step, table in steps.items()
        for key, value in flattened(table).items()
    }


def plain_key(key: str) -> str:
    """A written `STEP.KEY`, as `settings_of` names it."""
    step, _, rest = key.partition(".")
    return f"{step}.{rest.removeprefix(_PARAMS)}"


def values_of_key(arms: Arms, key: str) -> dict[str, Any]:
    """By arm, for those that run the key's step. None where the step lacks the key."""
    step, key = key.partition(".")[0], plain_key(key)
    found = {}
    for arm, steps in arms.items():
        if step in steps:
            own = settings_of({step: steps[step]})
            inner = {
                k.removeprefix(f"{key}."): v for k, v in own.items() if k.startswith(f"{key}.")
            }
            found[arm] = own.get(key, inner or None)
    return found


def varied(design: Design) -> dict[str, dict[str, Any]]:
    """The grid's keys, and then every other that differs between arms, with its value by arm."""
    found = {key: values_of_key(design.arms, key) for key in design.grid}
    settings = {arm: settings_of(steps) for arm, steps in design.arms.items()}
    in_the_grid = tuple(f"{plain_key(key)}." for key in design.grid)
    for key in dict.fromkeys(key for own in settings.values() for key in own):
        step, _, name = key.partition(".")
        values = {arm: own.get(key) for arm, own in settings.items() if step in design.arms[arm]}
        first = next(iter(values.values()))
        is_own = not (name.startswith("defaults.") or f"{key}.".startswith(in_the_grid))
        if is_own and any(value != first for value in values.values()):
            found[key] = values
    return found


def is_number(value: object) -> bool:
    return type(value) in (int, float)
