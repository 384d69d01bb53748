"""No test skips in silence, and in CI only for what CI cannot have."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent
FILES = {
    "test_module.py": "import pytest\npytest.importorskip('no_such_library')",
    "test_cases.py": """
import pytest

@pytest.fixture(scope="module")
def server(): pytest.skip("no server")

def test_in_a_fixture(server): pass

def test_in_the_body(): pytest.skip("no tool")

@pytest.mark.skipif(True, reason="no luck")
def test_by_a_condition(): pass

@pytest.mark.parametrize("case", [])
def test_of_no_case(case): pass

@pytest.mark.xfail(reason="a known fault")
def test_that_fails(): assert False

@pytest.mark.macos
def test_of_seatbelt(): pass
""",
}


def outcomes(folder, ci):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    options = ["-p", "conftest", "--continue-on-collection-errors", "--rootdir", folder]
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-c", TESTS.parent / "pyproject.toml", *options, folder],
        env=os.environ | {"CI": ci, "PYTHONPATH": str(TESTS)},
        capture_output=True,
        text=True,
    )


def test_each_skip_is_listed_with_its_reason(tmp_path):
    ran = outcomes(tmp_path, ci="")

    assert ran.returncode == 0, ran.stdout
    for reason in ("no_such_library", "no server", "no tool", "no luck", "a known fault"):
        assert reason in ran.stdout


def test_in_ci_only_a_declared_marker_may_skip(tmp_path):
    ran = outcomes(tmp_path, ci="true")

    assert ran.returncode == 1
    assert "2 failed, 1 " in ran.stdout
    assert "4 errors" in ran.stdout
    assert ("test_of_seatbelt needs macOS" in ran.stdout) == (sys.platform != "darwin")


def test_the_new_git_has_reftable_and_hooks_in_config(new_git, tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-C", tmp_path, *arguments], check=True, capture_output=True)

    git("init", "--ref-format=reftable", "--object-format=sha256")
    git("config", "hook.mark.event", "pre-commit")
    git("config", "hook.mark.command", "touch marked")
    git("commit", "--allow-empty", "--message", "First")

    assert (tmp_path / "marked").exists()
    assert (tmp_path / ".git/reftable").is_dir()
