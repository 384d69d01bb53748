"""Twenty briefs through real opencode, some conflicting, with processes killed at random.

Usage: python benchmarks/fleet.py [BRIEFS [JOBS [SEED]]]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from project import Project, shell, wait_for
from scripts import Turns, bash, summarize

# b01 and b02 pass this alone and fail it together.
CHECK = "! test -f b01 -a -f b02 && sort -c list"
SECONDS_BETWEEN_KILLS = (10, 40)


def script(request):
    name = request.prompts[0].split()[-1]
    if any("failed with exit code" in prompt for prompt in request.prompts):
        return Turns([summarize("blocked", "It cannot land beside its rival.")])(request)
    work = f"echo {name} > {name}"
    if int(name[1:]) % 3 == 0:  # All of these add a line at one place, and so conflict.
        work += f"; (grep '^[ab]' list; echo {name}) | sort -u > next; mv next list"
    return Turns([bash(work), summarize()])(request)


def kill_something(batch: subprocess.Popen, rng: random.Random) -> str:
    with suppress(psutil.Error, IndexError):
        top = psutil.Process(batch.pid)
        family = top.children(recursive=True)
        victims = {
            "server": [rng.choice([each for each in family if each.name() == "opencode"])],
            "run": [rng.choice(top.children())],
            "batch": [top],
            "batch and runs": [top, *top.children()],
        }
        kind = rng.choices(list(victims), [3, 3, 1, 1])[0]
        for victim in victims[kind]:
            victim.kill()
        return kind
    return "nothing"


def run_under_fire(project: Project, jobs: int, rng: random.Random) -> tuple[dict, Counter]:
    kills, command = Counter(), ["run", "batch", "--jobs", str(jobs), "--resumes", "30", "--json"]
    while True:
        batch = project.start(*command, stderr=subprocess.DEVNULL)
        while batch.returncode is None:
            try:
                printed = batch.communicate(timeout=rng.uniform(*SECONDS_BETWEEN_KILLS))[0]
            except subprocess.TimeoutExpired:
                kills[kill_something(batch, rng)] += 1
        if batch.returncode >= 0:
            return json.loads(printed), kills


def verify(project: Project, runs: list[dict]) -> None:
    subjects = Counter(project.sh("git log --format=%s main").splitlines())
    for run in runs:
        name, has_landed = run["name"], run["state"] == "landed"
        assert subjects[f"Carry out {name}"] == has_landed, run
        assert has_landed or (run["reason"] and name in ("b01", "b02")), run
        where = project.root if has_landed else project.worktree(name)
        assert (where / name).read_text() == f"{name}\n", f"the work of {name} is lost"
        assert (name in project.read("list")) == (int(name[1:]) % 3 == 0)
        wait_for(lambda name=name: not project.processes(name), 10)
    assert project.sh("git rev-list --merges main; git status --porcelain") == ""
    kept = sum(run["state"] != "landed" for run in runs)
    assert len(project.sh("git worktree list").splitlines()) == 1 + kept
    project.sh("git clone -q . ../replay")
    for tip in project.sh("git reflog --format=%H main").split()[:-1]:
        shell(project.root.parent / "replay", f"git checkout -q {tip} && {CHECK}")


def main(count: int = 20, jobs: int = 4, seed: int = 1) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        project, began = Project(Path(scratch) / "repo"), time.monotonic()
        briefs = {f"batch/b{n:02}.md": f"Make b{n:02}" for n in range(1, count + 1)}
        project.commit({**briefs, "list": "a\n", "delegate.toml": f"checks = ['{CHECK}']"})
        with project.model(script):
            digest, kills = run_under_fire(project, jobs, random.Random(seed))
        verify(project, digest["runs"])
    states = Counter(run["state"] for run in digest["runs"])
    resumes = sum(run["resumes"] for run in digest["runs"])
    print(f"{dict(states)} in {time.monotonic() - began:.0f} s, with {resumes} resumes")
    print(f"killed: {dict(kills)}")
    print("Each landed once or ended with its reason, every tip passes, and nothing is left.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
