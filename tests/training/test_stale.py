"""Nothing is reused once the code or a file that made it has changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from delegate.runtime.errors import InputError
from training import code
from training.data.label import LabelSettings, label
from training.programs import option_files, program_digest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_match_is_played_anew_by_edited_code_and_the_old_games_stay():
    for package in ("training", "engine"):
        shutil.copytree(code.ROOT / package, package, ignore=shutil.ignore_patterns("target"))
    command = (
        "-m delegate match default material --sims 100 --b sims=30 --pairs 2 --threads 1 --json"
    )

    def match():
        done = subprocess.run([sys.executable, *command.split()], capture_output=True, check=True)
        return json.loads(done.stdout)

    # Else the check at loading would refuse the broken network, and no game would be played.
    parity = Path("training/networks/parity.py")
    parity.write_text(parity.read_text() + "\n\ndef require_same(*_):\n    pass\n")
    before, inference = match(), Path("training/networks/families/sparse/family.py")
    old_games = Path(before["pgn"]).read_bytes()
    broken = (
        '    whole["output"], whole["skip"] = -whole["output"], -whole["skip"]\n    return whole'
    )
    inference.write_text(inference.read_text().replace("    return whole", broken))
    assert match()["score"] < 0.5 < before["score"]
    assert Path(before["pgn"]).read_bytes() == old_games


def test_a_stages_code_is_all_that_it_imports_and_no_more(tmp_path, monkeypatch):
    files = {
        "training/__init__.py": "",
        "training/first.py": "def run():\n    from training import my_loss\n",
        "training/my_loss.py": "import numpy, mine\nfrom .deep.er import thing\n",
        "training/deep/er.py": "",
        "mine.py": "",
    }
    for name, text in {**files, "training/unused.py": "", "pyproject.toml": ""}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(code, "ROOT", tmp_path)
    monkeypatch.setattr(code, "_file_of", code._file_of.__wrapped__)
    assert code.files_of(("training.first",)) == sorted(tmp_path / name for name in files)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (["cat", "net.nnue"], []),
        (["cat", "--weights=net.nnue"], []),
        (["cat", "--log", "out.txt", "-w", "nets"], []),
        (["sh", "-c", "cat --weights net.nnue"], []),
        (["./wrapper"], []),
        ([sys.executable, "main.py"], []),
        (["cat"], ["Debug Log File=out.txt", "EvalFile=net.nnue"]),
    ],
)
def test_an_engine_is_known_by_the_files_that_it_names_but_not_by_its_log(command, options):
    files = {
        "wrapper": '#!/bin/sh\nexec cat "$(dirname "$0")/net.nnue" > out.txt\n',
        "main.py": "import loader\n",
        "loader.py": 'open("net.nnue")\n',
        "net.nnue": "old",
        "out.txt": "",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    Path("wrapper").chmod(0o755)
    Path("nets").mkdir()
    os.link("net.nnue", "nets/net.nnue")

    before = program_digest(command, options)
    Path("out.txt").write_text("a line of its log")
    assert program_digest(command, options) == before
    Path("net.nnue").write_text("new")
    assert program_digest(command, options) != before


def test_options_that_name_no_file_have_no_hash():
    Path("my net.nnue").write_text("weights")
    assert [*option_files(["Hash=16", "Path=", "EvalFile=my net.nnue"])] == ["EvalFile"]


def test_labelling_is_continued_only_by_the_code_that_began_it(monkeypatch):
    first = label("data", LabelSettings(positions=1, depth=1, workers=1))
    monkeypatch.setattr(code, "of_labelling", lambda: "edited")
    more = LabelSettings(positions=first.positions + 1, depth=1, workers=1)
    with pytest.raises(InputError, match="before a change to the code"):
        label("data", more)

    manifest = json.loads(Path("data/manifest.json").read_text()) | {"version": 1}
    del manifest["parts"][0]["made_by"]
    Path("data/manifest.json").write_text(json.dumps(manifest))
    assert label("data", more).manifest.parts[0].made_by["code"] == "edited"
