import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import engine
from delegate.cli.app import app
from delegate.runtime.errors import SetupError
from engine.build import require_fresh_build
from training.commands import COMMANDS
from training.steps import KINDS


@pytest.fixture
def stale(monkeypatch):
    """A build of other sources, with which no chess command or step can be imported."""
    monkeypatch.setattr("engine.build.SOURCES", "of others")
    for each in [*COMMANDS, *KINDS]:
        if each.name != "cloud":
            monkeypatch.setitem(sys.modules, each.target.partition(":")[0], None)


def test_a_stale_engine_build_is_noticed(tmp_path):
    crate = Path(engine.__file__).parent
    shutil.copytree(crate / "src", tmp_path / "src")
    shutil.copy(crate / "Cargo.toml", tmp_path)
    require_fresh_build(tmp_path)
    with (tmp_path / "src/lib.rs").open("a") as source:
        source.write("// A change.\n")
    with pytest.raises(SetupError, match="stale"):
        require_fresh_build(tmp_path)


@pytest.mark.parametrize("name", [each.name for each in COMMANDS if each.name != "cloud"])
def test_a_command_names_a_stale_build_before_its_imports_fail(stale, name):
    with pytest.raises(SetupError, match="stale"):
        CliRunner().invoke(app, [name], catch_exceptions=False)


def test_so_does_a_step(stale):
    for kind in KINDS:
        with pytest.raises(SetupError, match="stale"):
            kind.load()


@pytest.mark.parametrize("words", ["--help", "cloud cancel --help"])
def test_what_needs_no_engine_goes_on(stale, words):
    assert CliRunner().invoke(app, words).exit_code == 0
