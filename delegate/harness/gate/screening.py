"""Running the quick checks before a measurement, which may take many minutes."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from delegate.harness.gate.candidate import Candidate
from delegate.harness.gate.rejection import Rejection
from delegate.runtime.files import write_atomically
from delegate.runtime.templates import code

QUICK_MINUTES = 0.5


def screen(candidate: Candidate, base: Callable[[], Path]) -> None:
    """Every check runs again on the commit that lands. `base` gives a checkout of the base."""
    space, lines, tip = candidate.space, candidate.terms.checks, candidate.merged.tip
    quick = replace(candidate.checker, minutes=min(QUICK_MINUTES, candidate.checker.minutes))

    def mark_of(line: str) -> Path:
        name = hashlib.sha256(os.fsencode(line)).hexdigest()[:16]
        return space.repository.git_folder / "delegate" / "slow-checks" / name

    def passes_on_base(line: str) -> bool:
        try:
            quick.check(base(), [line], tip)
        except Rejection:
            return False
        return True

    if all(mark_of(line).exists() for line in lines):
        return
    with candidate.trial(candidate.merged.tree) as folder:
        is_in_order = True
        for line in lines:
            if mark_of(line).exists():
                is_in_order = False
                continue
            try:
                quick.check(folder, [line], tip)
            except Rejection as failure:
                if failure.exit_code is None:
                    space.log.say(f"{code(line)} is slow, so it waits until after the measurement")
                    write_atomically(mark_of(line), line)
                # It may only lack what a slow check before it would have built.
                elif is_in_order or passes_on_base(line):
                    raise
                is_in_order = False
