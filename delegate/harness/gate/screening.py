"""Running the quick checks before a measurement, which may take many minutes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from delegate.harness.gate import checks
from delegate.harness.gate.candidate import Candidate
from delegate.harness.gate.rejection import Rejection
from delegate.runtime.files import write_atomically
from delegate.runtime.templates import code


def screen(candidate: Candidate, base: Callable[[], Path]) -> None:
    """Every check runs again on the commit that lands. `base` gives a checkout of the base."""
    checker, lines, tip = candidate.checker, candidate.terms.checks, candidate.merged.tip
    checker = replace(checker, minutes=min(checks.QUICK_MINUTES, checker.minutes))

    def passes_on_base(line: str) -> bool:
        try:
            checker.check(base(), [line], tip)
        except Rejection:
            return False
        return True

    def first_slow_one(quick: list[str]) -> str | None:
        with candidate.trial(candidate.merged.tree) as folder:
            is_in_order = True
            for line in lines:
                try:
                    if line in quick:
                        checker.check(folder, [line], tip)
                        continue
                except Rejection as failure:
                    if failure.exit_code is None:
                        return line
                    # Out of order, it may only lack what an earlier check would have built.
                    if is_in_order or passes_on_base(line):
                        raise
                is_in_order = False
        return None

    # A check that is cut off may leave its checkout broken, so the others get a new one.
    while quick := [line for line in lines if not checker.mark_of_slowness(line).exists()]:
        if not (slow := first_slow_one(quick)):
            return
        candidate.space.log.say(f"{code(slow)} is slow, so it waits until after the measurement")
        write_atomically(checker.mark_of_slowness(slow), slow)
