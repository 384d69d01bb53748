"""From a test's `trend` to the weight of each arm in the slope."""

import math
from collections import defaultdict

from delegate.research.design.definition import Arms, Definition
from delegate.research.design.grid import is_among
from delegate.research.design.tests import Test, TrendTest
from delegate.research.design.varied import is_number, plain_key, settings_of, values_of_key
from delegate.research.statistics.intervals import mean
from delegate.research.wording import suggestion
from delegate.runtime.errors import InputError
from delegate.runtime.hashing import of_value

_LARGEST_WEIGHT = 1e100


def with_weights(test: Test, definition: Definition, filled: Arms, place: str) -> TrendTest:
    """Arms lie on one line if they differ in the key alone. Parallel lines share the slope."""
    assert test.trend is not None
    among = test.arm if "arm" in test.model_fields_set else None
    arms = {arm: steps for arm, steps in filled.items() if among is None or is_among(arm, among)}
    if not arms:
        cure = suggestion(test.arm, filled, "arms")
        raise InputError(f"{place}: arm: there is no arm {among!r}; {cure}")
    # Arms without the step are left out. If all lack it, the check of the metric says so.
    arms = {arm: steps for arm, steps in arms.items() if test.step in steps} or arms

    lines: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for arm, position in _positions(test, arms, place).items():
        others = settings_of(definition.overrides_by_arm[arm])
        others.pop(plain_key(test.trend), None)
        lines[of_value([others, definition.revision_of(arm)])][arm] = position
    offsets = {
        arm: position - mean([*line.values()])
        for line in lines.values()
        if len({*line.values()}) > 1
        for arm, position in line.items()
    }
    squares = math.fsum(offset**2 for offset in offsets.values())
    if squares * _LARGEST_WEIGHT**2 < 1:
        raise InputError(
            f"{place}: trend: no two arms differ in {test.trend} alone. List its values under "
            "[grid]."
        )
    weights = {arm: offset / squares for arm, offset in offsets.items()}
    written = test.model_dump() | {"arm": next(iter(weights))}
    return TrendTest(**written, among=among, slope_weights=weights)


def _positions(test: Test, arms: Arms, place: str) -> dict[str, float]:
    """Where each arm lies along the key."""
    key = str(test.trend)
    values = values_of_key(arms, key)
    known = {name: None for steps in arms.values() for name in settings_of(steps)}
    if plain_key(key) not in known:
        cure = suggestion(key, known, "settings")
        raise InputError(f"{place}: trend: no step has the setting {key!r}; {cure}")
    for arm, value in values.items():
        if not is_number(value) or abs(value) > 1e100:
            raise InputError(
                f"{place}: trend: {key} is {value!r:.60} in arm {arm}. Give it a number in every "
                "arm, or compare two arms with `against`."
            )
        if test.per == "doubling" and value <= 0:
            raise InputError(
                f'{place}: per: {key} is {value} in arm {arm}, and "doubling" needs values above 0.'
            )
    return {arm: math.log2(x) if test.per == "doubling" else x for arm, x in values.items()}
