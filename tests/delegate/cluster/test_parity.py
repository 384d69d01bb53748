import pickle
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import engine
from delegate.cluster import parity
from engine._native import SOURCES

ASKING = "import pickle, sys; from delegate.cluster.parity import refusal; "
ASKING += "print(refusal(pickle.load(sys.stdin.buffer)))"


@pytest.fixture
def node(tmp_path):
    """Another machine's copy of the engine, as a wheel installs it."""
    only_installed = shutil.ignore_patterns("target", "src", "Cargo.*", "__pycache__")
    return shutil.copytree(Path(engine.__file__).parent, tmp_path / "engine", ignore=only_installed)


def refusal(node, **code):
    code = {"engine": parity.code_of("engine"), **code}
    terms = pickle.dumps(parity.DriverProfile(code=code, facts={}, find_facts=pickle.dumps(dict)))
    command = [sys.executable, "-c", ASKING]
    return subprocess.check_output(command, input=terms, cwd=node.parent).decode().strip()


def test_the_same_code_is_admitted_wherever_it_was_built_and_lies(node):
    with next(node.glob("*.so")).open("ab") as build:
        build.write(b"another compiler's signature")
    assert refusal(node) == "None"
    assert refusal(node, absent={}) == "the package `absent` is not installed there."


def test_a_build_of_other_rust_sources_is_refused(node):
    build = next(node.glob("*.so"))
    build.write_bytes(build.read_bytes().replace(SOURCES.encode(), b"0" * len(SOURCES)))
    assert f"build of engine._native is 00000000 there and {SOURCES} here" in refusal(node)


def test_a_few_differences_are_named_and_the_rest_counted():
    here, there = dict.fromkeys("abcdef", "1"), {"a": "1", "b": "2", "B": "3"}
    assert parity.differences(here, here) is None
    assert parity.differences(here, there) == (
        "B is 3 there and missing here; b is 2 there and 1 here; c is missing there and 1 here; "
        "3 more differ"
    )


def test_a_node_without_delegate_can_still_say_so(tmp_path):
    from ray import cloudpickle

    from delegate.cluster.ray_pool import send_parity_by_value

    send_parity_by_value()
    profile = {"code": {"json": parity.code_of("json"), "delegate": {}}}
    code = (
        "import pickle, sys; sys.path.append(sys.argv[1]); "
        "refusal, profile = pickle.load(sys.stdin.buffer); print(refusal(profile))"
    )
    # With -S the libraries are found, but not the `.pth` file that leads to delegate.
    ran = subprocess.run(
        [sys.executable, "-IS", "-c", code, sysconfig.get_path("purelib")],
        input=cloudpickle.dumps((parity.refusal, profile)),
        capture_output=True,
        cwd=tmp_path,
    )
    assert ran.stdout == b"the package `delegate` is not installed there.\n", ran.stderr
