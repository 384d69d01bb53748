"""Twenty briefs through real opencode, some conflicting, with faults at random.

Processes are killed and paused, the provider fails, a check hangs, the disk fills, and the user
works in their checkout. Filling the disk needs root, to mount a small one.

Usage: python benchmarks/fleet.py [BRIEFS [JOBS [SEED]]]
"""

import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from delegate.harness.backends.scripted import Reply

from project import Project, shell, wait_for
from scripts import Turns, bash, summarize

# b01 and b02 pass this alone and fail it together. With b04, it hangs.
CHECK = "! test -f b01 -a -f b02 && sort -c list && if test -f b04; then yes; fi"
MAY_NOT_LAND = ("b01", "b02", "b04")
SECONDS_BETWEEN_FAULTS = (2, 8)
outage_ends = 0.0


def script(request):
    if time.time() < outage_ends:
        return Reply("Overloaded", status=429, headers={"Retry-After": "1"})
    name = re.search(r"Make (b\d+)", request.prompts[0])[1]
    if any(re.search("failed with exit code|did not finish", each) for each in request.prompts):
        return Turns([summarize("blocked", "It cannot pass the check.")])(request)
    work = f"echo {name} > {name}"
    if int(name[1:]) % 3 == 0:  # All of these add a line at one place, and so conflict.
        work += f"; (grep '^[ab]' list; echo {name}) | sort -u > next; mv next list"
    return Turns([bash(work), summarize()])(request)


def start_an_outage(_project: Project, _batch: subprocess.Popen, rng: random.Random) -> str:
    global outage_ends
    outage_ends = time.time() + rng.uniform(2, 20)
    return "outage"


def pause(_project: Project, batch: subprocess.Popen, _rng: random.Random) -> str:
    top = psutil.Process(batch.pid)
    family = [top, *top.children(recursive=True)]
    for sign, seconds in ((signal.SIGSTOP, 15), (signal.SIGCONT, 0)):
        for process in family:
            with suppress(psutil.Error):
                process.send_signal(sign)
        time.sleep(seconds)
    return "pause"


def fill_the_disk(project: Project, _batch: subprocess.Popen, _rng: random.Random) -> str:
    if not project.root.parent.is_mount():
        return "nothing"
    project.sh("cat /dev/zero > ../filler; sleep 4; rm ../filler")
    return "full disk"


def use_git(project: Project, _batch: subprocess.Popen, rng: random.Random) -> str:
    lines = {
        "commit": "date +%N > mine && git add mine && git commit -qm Mine mine",
        "switch": "git switch -qC side && sleep 3; until git switch -q main; do sleep 1; done",
        "stash": "echo x >> a.txt; git stash -q; sleep 1; until git checkout -q a.txt; do :; done",
        "gc": "git gc -q",
        "clean": "git clean -ffdxq",
    }
    kind = rng.choice(list(lines))
    subprocess.run(lines[kind], shell=True, cwd=project.root, capture_output=True)
    return f"git {kind}"


def kill_something(_project: Project, batch: subprocess.Popen, rng: random.Random) -> str:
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
        return f"killed {kind}"
    return "nothing"


def run_under_fire(project: Project, jobs: int, rng: random.Random) -> tuple[dict, Counter]:
    """The same command is given again after a kill or a full disk, as a user would."""
    faults = [kill_something, use_git, start_an_outage, pause, fill_the_disk]
    seen, flags = Counter(), ["--jobs", str(jobs), "--resumes", "30", "--check-minutes", "0.2"]
    while True:
        batch = project.start("run", "batch", *flags, "--json", stderr=subprocess.DEVNULL)
        full_disks = seen["full disk"]
        while batch.returncode is None:
            try:
                printed = batch.communicate(timeout=rng.uniform(*SECONDS_BETWEEN_FAULTS))[0]
            except subprocess.TimeoutExpired:
                seen[rng.choices(faults, [3, 3, 1, 1, 1])[0](project, batch, rng)] += 1
        if batch.returncode >= 0 and seen["full disk"] == full_disks:
            return json.loads(printed), seen


@contextmanager
def small_disk(folder: str) -> Iterator[None]:
    is_mounted = not subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=800m", "none", folder]
    ).returncode
    try:
        yield
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def verify(project: Project, runs: list[dict]) -> None:
    subjects = Counter(project.sh("git log --format=%s main").splitlines())
    for run in runs:
        name, has_landed = run["name"], run["state"] == "landed"
        assert subjects[f"Carry out {name}"] == has_landed, run
        assert has_landed or (run["reason"] and name in MAY_NOT_LAND), run
        where = "main" if has_landed else project.run_of(name).ref("work")
        assert project.sh(f"git show {where}:{name}") == name, f"the work of {name} is lost"
        assert (name in project.read("list")) == (int(name[1:]) % 3 == 0)
        wait_for(lambda name=name: not project.processes(name), 10)
    assert project.sh("git rev-list --merges main; git status --porcelain") == ""
    kept = sum(run["state"] != "landed" for run in runs)
    assert len(project.sh("git worktree list").splitlines()) == 1 + kept
    project.sh("git clone -q . ../replay")
    for tip in project.sh("git reflog --format=%H main").split()[:-1]:
        shell(project.root.parent / "replay", f"git checkout -q {tip} && {CHECK}")


def main(count: int = 20, jobs: int = 4, seed: int = 1) -> None:
    with tempfile.TemporaryDirectory() as scratch, small_disk(scratch):
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        project, began = Project(Path(scratch) / "repo"), time.monotonic()
        briefs = {f"batch/b{n:02}.md": f"Make b{n:02}" for n in range(1, count + 1)}
        project.commit({**briefs, "list": "a\n", "delegate.toml": f"checks = ['{CHECK}']"})
        with project.model(script):
            digest, faults = run_under_fire(project, jobs, random.Random(seed))
        verify(project, digest["runs"])
    states = Counter(run["state"] for run in digest["runs"])
    resumes = sum(run["resumes"] for run in digest["runs"])
    print(f"{dict(states)} in {time.monotonic() - began:.0f} s, with {resumes} resumes")
    print(f"faults: {dict(faults)}")
    print("Each landed once or ended with its reason, every tip passes, and nothing is left.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
