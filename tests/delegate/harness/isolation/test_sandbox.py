"""A run starts only where the sandbox is seen to hold."""

from pathlib import Path

import pytest

from delegate.harness.isolation import seatbelt
from delegate.harness.isolation.walls import Walls

from project import write

UBUNTU = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
DOCKER = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"
HOLDS_NOTHING = 'while [ "$1" != -- ]; do shift; done; shift 6; exec "$@"'


@pytest.fixture
def bwrap(project, tmp_path):
    def install(script):
        write(tmp_path, {"bin/bwrap": f"#!/bin/sh\n{script}\n"})
        (tmp_path / "bin/bwrap").chmod(0o755)
        project.variables = {"PATH": f"{tmp_path}/bin:{project.sh('echo $PATH')}"}

    return install


@pytest.mark.parametrize(
    ("script", "cure"),
    [
        (UBUNTU, "bwrap-userns-restrict"),
        (DOCKER, 'sandbox = "off"'),
        (HOLDS_NOTHING, "could read a file of yours and write to a file of yours and reach"),
        ("true", "did not run a test"),
    ],
)
def test_a_sandbox_that_does_not_hold_stops_a_run_with_the_cure(project, bwrap, script, cure):
    bwrap(script)

    assert cure in project.delegate("run", "briefs/job.md", code=2).err
    assert project.run_of() is None


def test_doctor_says_the_same(project, bwrap):
    bwrap(UBUNTU)

    failed = [check for check in project.json("doctor", code=2)["checks"] if not check["ok"]]

    assert [(c["name"], "bwrap-userns-restrict" in c["detail"]) for c in failed] == [
        ("sandbox", True)
    ]


def test_a_rehearsal_needs_no_sandbox_and_says_that_it_had_none(project, bwrap):
    bwrap(DOCKER)

    assert "This run was unconfined" in project.delegate("run", "briefs/job.md", "--rehearse").out


def test_work_that_was_ever_unconfined_says_so(project):
    project.configure(sandbox="off")
    project.work()
    project.configure()

    assert project.land().outcome == "landed"
    assert '**This run was unconfined** (`sandbox = "off"`)' in project.verified


def test_in_a_seatbelt_profile_the_innermost_rule_comes_last():
    walls = Walls([Path("/r/w/.git")], [Path("/r/w"), Path('/r/"q')], hidden=[Path("/r")])

    profile = seatbelt.profile(walls, [5432])

    marks = ['file-write* (subpath "/r")', '(subpath "/r/w")', 'file-write* (subpath "/r/w/.git")']
    assert sorted(marks, key=profile.index) == marks
    assert '(subpath "/r/\\"q")' in profile
    assert profile.endswith('(deny network-outbound (remote ip "*:5432"))')
