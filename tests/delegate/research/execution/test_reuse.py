"""A record is of what was registered, and nothing is reused once what made it has changed."""

import json
import sys
from pathlib import Path
from typing import Annotated

import pytest

from delegate.research.checkout import Checkout
from delegate.research.command import CommandStep
from delegate.research.sources import imports
from delegate.research.sources.code import code_hash
from delegate.research.sources.tree import working_files
from delegate.research.steps import Kind, Result, Step, kinds
from delegate.runtime.git import Git
from delegate.runtime.settings import Formerly

FAIL_LAST = '[ "$DELEGATE_ARM $DELEGATE_SEED" != "plain 3" ] || exit 1'
OVEN = """import time
from delegate.research.steps import Result, Step

class Oven(Step):
    reusable = True
    sugar: int

    def run(self, job):
        from kitchen import recipe
        return Result({"score": self.sugar * recipe.gain() + job.seed * self.sugar / 100})
"""
RECIPE = """from pathlib import Path
from .tables.gains import GAIN
def gain(): return GAIN * float(Path(__file__).with_name("scale.txt").read_text())
"""


def use_kind(lab, monkeypatch, target):
    monkeypatch.setitem(kinds(), "oven", Kind("oven", target, ()))
    lab.edit('kind = "command"\nrun = "sh bake.sh"', 'kind = "oven"')


@pytest.fixture
def kitchen(lab, monkeypatch):
    """A kind of step in the repository, which lists none of its code."""
    files = {"__init__.py": "", "oven.py": OVEN, "recipe.py": RECIPE, "scale.txt": "1"}
    for name, text in (files | {"tables/gains.py": "GAIN = 1"}).items():
        lab.write(f"kitchen/{name}", text)
    lab.write(".gitignore", "__pycache__\n")
    monkeypatch.syspath_prepend(lab.root)
    use_kind(lab, monkeypatch, "kitchen.oven:Oven")
    lab.commit()
    yield lab
    for name in [name for name in sys.modules if name.startswith("kitchen")]:
        del sys.modules[name]


@pytest.fixture
def release(lab, monkeypatch):
    """Makes a class the study's kind of step."""
    use_kind(lab, monkeypatch, "delegate.research.command:Oven")
    return lambda step: monkeypatch.setattr("delegate.research.command.Oven", step, raising=False)


def cached(lab, study="cake"):
    return sum(step["cached"] for step in lab(f"study check {study} --json").json["steps"])


@pytest.mark.parametrize("path", ["tables/gains.py", "scale.txt"])
def test_a_kinds_code_is_all_that_it_imports_and_the_data_beside_that(kitchen, path):
    kitchen("study run cake")
    kitchen.copy_study("twin")
    before = code_hash(kitchen.git, "HEAD", "cake")
    kitchen.write("kitchen/unused.py", "")
    kitchen.commit()
    assert cached(kitchen, "twin") == 6 and code_hash(kitchen.git, "HEAD", "cake") == before

    kitchen.edit("1", "2", f"kitchen/{path}")
    assert cached(kitchen, "twin") == 0
    kitchen.commit()
    assert code_hash(kitchen.git, "HEAD", "cake") != before


def test_a_step_whose_time_is_tested_is_never_taken_from_another_study(kitchen):
    kitchen.edit("bake.score", "bake.seconds")
    kitchen("study run cake")
    kitchen.copy_study("twin")
    assert (cached(kitchen), cached(kitchen, "twin")) == (6, 0)


@pytest.mark.parametrize(
    "text",
    [
        "import p.m as other",
        "import os, p.m",
        "from p import (\n  a,  # (first)\n  m,\n)",
        "from p import a, \\\n  m",
        "def late():\n    if x: from p.m import f",
        "from . import m",
        "from ..p.m import *",
        "importlib.import_module('p.m')",
    ],
)
def test_every_way_to_import_is_followed(text):
    files = {"p/start.py": text.encode(), "p/m.py": b"", "p/unused.py": b""}
    assert imports.closure(["p/start.py"], files.get) == ["p/m.py", "p/start.py"]


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("true", "uv.lock"),
        ("true", "weights.bin"),
        ("sh ../outside.sh", "../outside.sh"),
        (f"{sys.executable} tests/tool.py", "tests/helper.py"),
    ],
)
def test_a_commands_environment_is_recorded_and_may_not_change(lab, line, path):
    lab.write(".gitignore", "weights.bin\n__pycache__\n")
    lab.write("tests/tool.py", "import helper")
    lab.write(path, "# one")
    code = ["bake.sh", path] if path == "weights.bin" else ["bake.sh"]
    lab.edit("seeds =", f"code = {json.dumps(code)}\nseeds =")
    lab.edit("sh bake.sh", f"{line}; sh bake.sh > out.log; cat out.log")
    lab.commit()
    lab.hook(FAIL_LAST)
    lab("study run cake", code=1)
    assert lab.records[0]["tools"][path].startswith("sha256=")

    lab.write(path, "# two")
    assert f"{path} was sha256=" in lab("study run cake", code=2).err
    assert cached(lab) == 0


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("cat data/flour.csv", ""),
        ("wc < data/flour.csv", ""),
        (f"{sys.executable} tool.py --data data/flour.csv", "import sys; sys.stdout.write('')"),
        (f"{sys.executable} tool.py", "open('o.txt', 'w').write('')\nopen('data/flour.csv')"),
        (f"{sys.executable} tool.py", "FLOUR = 'data/flour.csv'\nprint(open(FLOUR).read())"),
    ],
)
def test_a_file_that_a_command_reads_undeclared_may_not_change(lab, line, script):
    lab.write("tool.py", script)
    lab.edit("sh bake.sh", f"{line}; sh bake.sh")
    lab.commit()
    lab.write("data/flour.csv", "1")
    lab.hook('[ "$DELEGATE_SEED" = 1 ] || echo 2 >> data/flour.csv')
    assert "`data/flour.csv` changed while cake ran" in lab("study run cake", code=2).err
    assert {record["seed"] for record in lab.records} == {1}
    lab.hook("")
    assert "data/flour.csv was sha256=" in lab("study run cake", code=2).err

    before = len(lab.calls)
    assert lab("study run cake --amend more --json").verdicts == ["supported"]
    assert len(lab.calls) == before + 6


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("date +%N >> notes.txt; cat notes.txt", ""),
        (
            f"{sys.executable} tool.py",
            "open('notes.txt').read()\nopen('notes.txt', 'a').write('x')",
        ),
        (f"{sys.executable} tool.py", "NOTES = 'notes.txt'\nopen(NOTES, 'a').write('x')"),
        (f"{sys.executable} tool.py notes.txt", "import sys; open(sys.argv[1], 'a').write('x')"),
    ],
)
def test_a_file_that_a_command_writes_stops_nothing(lab, line, script):
    lab.write("tool.py", script)
    lab.edit("sh bake.sh", f"{line}; sh bake.sh")
    lab.commit()
    lab.write("notes.txt", "from a pilot")
    assert lab("study run cake --json").verdicts == ["supported"]


def test_a_lock_file_that_the_first_step_writes_stops_nothing(lab):
    lab.hook("echo 1 > uv.lock")
    lab("study run cake")


def test_each_edit_inside_a_submodule_is_other_code(lab):
    lab.write("inner/a.py", "0")
    inner = Git(lab.root / "inner")
    inner("init", "--quiet")
    inner("add", "--all")
    inner("commit", "--quiet", "-m", "Start")
    lab.commit()
    seen = set()
    for text in "012":
        lab.write("inner/a.py", text)
        seen.add(working_files(lab.git).get("inner"))
    assert len(seen) == 3


def test_an_input_that_grows_stops_the_study_and_what_was_made_from_it_is_dropped(lab):
    lab.write("../pantry/eggs", "6")
    lab.edit("sugar = 0", 'sugar = 0\ninputs = ["../pantry"]')
    lab.hook("echo > $DELEGATE_OUT/used; [ $DELEGATE_SEED != 2 ] || echo > ../pantry/more")
    assert "The input ../pantry changed" in lab("study run cake", code=2).err
    assert len(lab.records) == 2

    (lab.root / "../pantry/more").unlink()
    lab.hook("[ ! -e $DELEGATE_OUT/used ] || exit 1")
    assert lab("study run cake --json").verdicts == ["supported"]


def test_a_step_may_not_write_into_what_another_made(lab):
    mill = 'kind = "command"\nshared = true\nrun = "echo > $DELEGATE_OUT/sack; echo {}"'
    lab.edit("[steps.bake]", f"[steps.flour]\n{mill}\n[steps.bake]")
    lab.hook('echo >> "$(echo $DELEGATE_INPUTS | cut -d\\" -f4)/sack"')
    assert "What `flour` made has changed" in lab("study run cake", code=2).err
    assert not (lab.study / "records.jsonl").exists()


@pytest.fixture
def interrupted(lab, monkeypatch):
    """A study whose first step was stopped after the dear half of its work."""

    def start():
        lab.hook("[ -e $DELEGATE_OUT/half ] || sleep 0.3; echo > $DELEGATE_OUT/half")
        run = CommandStep.run

        def stopped(step, job):
            run(step, job)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(CommandStep, "run", stopped)
            lab("study run cake", code=130)
        lab("study run cake")
        return [record["steps"]["bake"] for record in lab.records]

    return start


def test_a_resumed_step_has_no_time(lab, interrupted):
    first, *others = interrupted()
    assert (first["seconds"], first["cpu_seconds"]) == (None, None)
    assert all(done["seconds"] >= 0.3 for done in others)
    lab("study audit")


def test_a_step_whose_time_is_tested_starts_afresh(lab, interrupted):
    lab.edit("bake.score", "bake.seconds")
    assert all(done["seconds"] >= 0.3 for done in interrupted())


class Oven(Step):
    sugar: int

    def run(self, job):
        return Result({"score": self.sugar + job.seed / 1e10}, settings={"fan": self.fan_speed()})

    def fan_speed(self):
        return getattr(self, "fan", 0)


def test_an_older_registration_runs_a_new_setting_at_its_former_value(lab, release):
    class WithFan(Oven):
        fan: Annotated[int, Formerly(0)] = 6

    release(Oven)
    lab("study run cake")
    release(WithFan)
    assert "fan: was 0, now 6" in lab("study check cake").out
    lab("study run cake --replicate")
    assert [record["steps"]["bake"]["settings"] for record in lab.records] == [{"fan": 0}] * 12


def test_a_new_setting_with_no_former_value_is_refused(lab, release):
    class WithFan(Oven):
        fan: int = 6

    release(Oven)
    lab("study register cake")
    release(WithFan)
    assert "`fan` did not exist" in lab("study run cake", code=2).err
    lab("study run cake --amend", "The oven has a fan now")
    assert lab.records[0]["steps"]["bake"]["settings"] == {"fan": 6}


def test_a_worktree_with_a_stand_in_for_gits_folder_finds_the_users_inputs(lab, monkeypatch):
    lab.write("eggs", "6")
    lab.write("../worktree/.git", "gitdir: elsewhere")
    stand_in = Path("/stand-in")
    monkeypatch.setenv("DELEGATE_CHECKOUT", str(lab.root))
    assert Checkout(lab.root.parent / "worktree", stand_in, stand_in).find("eggs").exists()
