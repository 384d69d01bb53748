"""The table of what may follow what, and the one function that writes a phase."""

import re
from pathlib import Path
from typing import get_args

import pytest

from delegate import harness
from delegate.harness import runner
from delegate.harness.state.decisions import go
from delegate.harness.state.run import Phase


def test_every_phase_is_reached_from_the_first_and_leads_to_the_last():
    def reached_from(phase):
        found = {phase}
        while more := {after for each in found for after in runner.FOLLOWS[each]} - found:
            found |= more
        return found

    assert set(runner.FOLLOWS) == set(get_args(Phase))
    assert reached_from("creating") >= set(runner.FOLLOWS) - {"clearing"}
    assert all("landing" in reached_from(each) for each in set(runner.FOLLOWS) - {"clearing"})


def test_a_phase_that_may_not_follow_is_never_written(project):
    log = project.prepare().log

    with pytest.raises(AssertionError, match="landing may not follow working"):
        runner.take(log, go("landing"))
    assert project.run_of().phase == "working"


def test_only_the_runner_writes_a_status():
    sources = Path(harness.__file__).parents[1].rglob("*.py")
    writers = {each.name for each in sources if re.search(r"\.record_status\(", each.read_text())}

    assert writers == {"runner.py"}
