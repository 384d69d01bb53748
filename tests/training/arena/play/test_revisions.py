"""PLAYER@REVISION. Each commit's engine here is a launcher of ours, which says that it ran."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

LAUNCHER = '#!/bin/sh\necho {name} >> {log}\nexec {python} "$@"\n'
SETUP = "mkdir -p .venv/bin && install launcher .venv/bin/python && echo built >> {log}"


def commit(name, setup=SETUP):
    log = Path("log").absolute()
    Path("engine").mkdir(exist_ok=True)
    Path("engine/Cargo.toml").touch()
    Path("launcher").write_text(LAUNCHER.format(name=name, log=log, python=sys.executable))
    Path("delegate.toml").write_text(f"setup = [{json.dumps(setup.format(log=log))}]")
    git = "git -c user.name=Test -c user.email=test@example.invalid"
    script = f"git init -q; git add engine launcher *.toml; {git} commit -qm x; git tag {name}"
    subprocess.run(["sh", "-ec", script], check=True)


def test_a_commit_plays_with_its_own_engine_which_is_built_once(delegate):
    commit("old")
    commit("new")
    for seed in (1, 2):
        match = "match material material@old --sims 8 --pairs 1 --max-plies 20 --json --seed"
        done = delegate(match, seed)
        assert json.loads(done.stdout)["games"] == 2, done.stderr
    ran = Path("log").read_text().split()
    assert (ran.count("built"), set(ran)) == (1, {"built", "old"})


@pytest.mark.parametrize(
    ("revision", "message"), [("broken", "unclosed delimiter"), ("absent", "names no commit")]
)
def test_a_revision_that_cannot_play_says_why(delegate, revision, message):
    commit("broken", "echo 'error: unclosed' delimiter >&2; exit 1")
    done = delegate(f"match material material@{revision} --pairs 1")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_study_plays_a_commit_that_is_named_by_its_id(delegate):
    commit("old")
    subprocess.run("git config user.name Test; git config user.email t@example.invalid", shell=True)
    study = Path("studies/duel/study.toml")
    study.parent.mkdir(parents=True)
    step = "kind = 'match'\nplayer = 'material'\nsims = 8\npairs = 1\nmax_plies = 20\n"
    study.write_text(f"title = 'Duel'\nseeds = [1]\n[steps.duel]\n{step}opponent = 'material@old'")
    frozen = re.search(r"Write (material@\w+)", delegate("study run duel").stderr)[1]
    study.write_text(study.read_text().replace("material@old", frozen))
    done = delegate("study run duel")
    assert "duel.elo" in done.stdout, done.stderr
    assert "old" in Path("log").read_text()
