import json
import sys
from typing import NamedTuple

import pytest

from delegate.cli.app import main
from delegate.runtime.git import Git

THEORY = """---
title: Sugar helps
predictions:
  P1: Sugar raises the score of small cakes.
  P2: So does salt.
---
Because it is sweet.
"""

STUDY = """title = "Sugar against none"
theory = "sugar"
seeds = [1, 2, 3]

[steps.bake]
kind = "command"
run = "sh bake.sh"
sugar = 0

[arms.sweet]
bake.sugar = 10
[arms.plain]

[[tests]]
prediction = "P1"
metric = "bake.score"
arm = "sweet"
against = "plain"
above = 2
"""

# Sugar's gain is 10.1, 10.2 and 10.3 for the three seeds. `$HOOK` lets a test step in.
BAKE = r"""echo "$DELEGATE_ARM $DELEGATE_SEED" >> "$CALLS"
eval "$HOOK"
sugar=$(echo "$DELEGATE_PARAMS" | tr -cd '0-9-')
echo "some chatter"
echo "{\"score\": $((sugar * (100 + DELEGATE_SEED % 10) + DELEGATE_SEED % 7 * 100))e-2}"
echo "a late warning" >&2
"""


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def verdicts(self):
        return [test["verdict"] for test in self.json["tests"]]


class Lab:
    """A repository with one theory and one study of `command` steps, and a user at its root."""

    def __init__(self, root, monkeypatch, capsys):
        self.root, self.git, self.study = root, Git(root), root / "studies/cake"
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self._calls = root.parent / "calls"
        monkeypatch.setenv("CALLS", str(self._calls))
        self.hook("")

    def __call__(self, line, *more, code=0):
        self._monkeypatch.setattr(sys, "argv", ["delegate", *line.split(), *more])
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        ran = Ran(ended.value.code, *self._capsys.readouterr())
        assert ran.code == code, ran.out + ran.err
        return ran

    def hook(self, line):
        self._monkeypatch.setenv("HOOK", line)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def edit(self, old, new, path="studies/cake/study.toml"):
        text = (self.root / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new, 1))

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", "Work")

    def copy_study(self, name):
        self.write(f"studies/{name}/study.toml", (self.study / "study.toml").read_text())

    def status(self):
        return self("status sugar --json").json

    @property
    def calls(self):
        return self._calls.read_text().splitlines() if self._calls.exists() else []

    @property
    def records(self):
        return list(map(json.loads, (self.study / "records.jsonl").read_text().splitlines()))

    @property
    def report(self):
        return (self.study / "report.md").read_text()


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    lab = Lab(tmp_path / "repository", monkeypatch, capsys)
    lab.write("program/theories/sugar.md", THEORY)
    lab.write("studies/cake/study.toml", STUDY)
    lab.write("bake.sh", BAKE)
    lab.git("init", "--quiet", "--initial-branch=main")
    lab.commit()
    monkeypatch.chdir(lab.root)
    return lab
