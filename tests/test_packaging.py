"""The light install is the full one without chess. scripts/try-install.sh tries both for real."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from delegate.runtime import chess
from training.commands import COMMANDS
from training.steps import KINDS

ROOT = Path(__file__).parent.parent
FULL = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LIGHT = tomllib.loads((ROOT / "light/pyproject.toml").read_text())
LEFT_OUT = set(LIGHT["tool"]["hatch"]["metadata"]["hooks"]["custom"]["leave-out"])


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def libraries_imported_by(*packages):
    modules = set()
    for file in (file for each in packages for file in (ROOT / each).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    homes = {**packages_distributions(), "pydantic_core": ["pydantic"]}
    return {name_of(homes[name][0]) for name in modules - sys.stdlib_module_names - {*packages}}


def test_each_install_asks_for_just_what_it_imports():
    extras = [each for extra in FULL["optional-dependencies"].values() for each in extra]
    listed = set(map(name_of, [*FULL["dependencies"], *extras]))
    by_torchs_exporter = {"onnxscript"}

    assert listed - by_torchs_exporter == libraries_imported_by("delegate", "training", "engine")
    assert listed - LEFT_OUT == libraries_imported_by("delegate"), "See light/pyproject.toml."


def test_both_are_one_program_under_one_licence():
    assert LIGHT["project"]["name"] == FULL["name"]
    assert LIGHT["project"]["scripts"] == {"delegate": FULL["scripts"]["delegate"]}
    assert (ROOT / "light/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_the_light_install_knows_each_name_that_chess_adds():
    assert set(chess.COMMANDS) == {command.name for command in COMMANDS}
    assert set(chess.KINDS) == {kind.name for kind in KINDS}
