import os
import subprocess

import psutil
import pytest

from delegate.runtime.processes import Place, kept, run_to_end

from project import is_alive, wait_for

STUBBORN = "trap '' TERM; echo \\$\\$ > pid.new; mv pid.new pid; exec sleep 600"


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path, dict(os.environ), f"test{os.getpid()}")


def test_a_child_that_hides_is_ended_and_a_stranger_is_not(place):
    hide = f'env -i setsid sh -c "{STUBBORN}" & until [ -f pid ]; do sleep 0.01; done; exit 3'
    with subprocess.Popen(["sleep", "600"], cwd=place.folder) as stranger:
        finished = run_to_end(["sh", "-c", hide], place, place.folder / "log", 200)

        assert finished.code == 3
        assert not is_alive((place.folder / "pid").read_text())
        assert stranger.poll() is None
        stranger.kill()


def test_children_are_ended_even_if_their_keeper_was_killed(place):
    with kept(["sh", "-c", "setsid sleep 600 & wait"], place, place.folder / "log") as keeper:
        family = psutil.Process(keeper.pid).children
        children = wait_for(lambda: len(family(True)) > 1 and family(True))
        keeper.kill()

    assert not any(is_alive(child.pid) for child in children)


def test_only_the_end_of_a_commands_own_output_is_returned(place):
    log = place.folder / "log"
    assert run_to_end(["seq", "100000"], place, log, 200).output.endswith("99999\n100000")

    assert run_to_end(["printf", "\\377ok"], place, log, 200).output == "\ufffdok"
