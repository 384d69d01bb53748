"""A user at a terminal, a stand-in for SkyPilot, and machines that are folders of this one."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
import yaml
from s3 import OFFLINE

from delegate.cli.app import main
from delegate.cloud import control, watcher
from delegate.cloud.archive import pins
from delegate.cloud.job_history import JobHistory
from delegate.cloud.machine.supervisor import LIBRARIES
from training.data.synthetic import synthesize

from project import Project, wait_for

WHERE = "--regions aws/us-east-1,aws/eu-central-1"

# The libraries come from the tests' own environment: first the supervisor's few, and then all. Its
# `.pth` files stay unread, so the only delegate that a machine can import is the one sent to it.
UV = f"""case "$*" in
venv*) exec {shlex.quote(sys.executable)} -m venv --without-pip .venv ;;
*--requirement*) libraries={shlex.quote(sysconfig.get_path("purelib"))} ;;
*) libraries="$FEW_LIBRARIES" ;;
esac
for site in .venv/lib/*/site-packages; do echo "$libraries" >"$site/libraries.pth"; done"""

THEORY = "---\ntitle: Sugar helps\npredictions:\n  P1: It does, in small cakes.\n---\nSweet.\n"
STUDY = """title = "Sugar"
theory = "sugar"
seeds = [1, 2, 3]
[steps.bake]
kind = "command"
run = "sh bake.sh"
[[tests]]
prediction = "P1"
metric = "bake.score"
above = 2
"""
BAKE = 'eval "${HOOK:-}"\necho "{\\"score\\": 1$DELEGATE_SEED}"\n'


def write_program(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{lines}\n")
    path.chmod(0o755)


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class StandIn:
    def __init__(self, folder):
        self.program, self._path = folder / "sky", folder / "sky.json"
        script = Path(__file__).with_name("stand_in_sky.py")
        command = shlex.join(map(str, [sys.executable, "-IS", script, self._path]))
        write_program(self.program, f'exec {command} "$@"')
        empty = {"calls": [], "rows": [], "failures": [], "submitted": [], "lingering": 0}
        self._path.write_text(json.dumps(empty | {"submitting": None}))

    def __getitem__(self, key):
        return json.loads(self._path.read_text())[key]

    def __setitem__(self, key, value):
        self._path.write_text(json.dumps(json.loads(self._path.read_text()) | {key: value}))

    def report(self, status, details=None):
        *earlier, row = self["rows"]
        self["rows"] = [*earlier, row | {"status": status, "details": details}]

    def count(self, verb):
        return sum(call[1:2] == [verb] for call in self["calls"])


class Machine:
    """Gets what SkyPilot gives one: a copy of the workdir, the variables, `setup`, then `run`."""

    def __init__(self, folder, task, secrets, programs, variables):
        self.folder, self._log = folder / "sky_workdir", folder / "output"
        shutil.copytree(task["workdir"], self.folder)
        refusing = dict.fromkeys(["sudo", "curl", "cargo", "nvidia-smi"], "exit 9")
        for name, lines in (refusing | {"uv": UV} | programs).items():
            write_program(folder / "bin" / name, lines)
        environment = {
            **{name: value for name, value in OFFLINE.items() if "_KEY" not in name},
            "PATH": f"{folder / 'bin'}:{Path(shutil.which('git')).parent}:{os.defpath}",
            "HOME": str(folder),
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
            "DELEGATE_LEASE_SECONDS": "3",
            "SKYPILOT_CLUSTER_INFO": json.dumps({"cloud": "AWS", "region": "us-east-1"}),
            **task["envs"],
            **{name: os.environ[name] for name in secrets},
            **variables,
        }
        assert environment["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
        assert environment["AWS_ACCESS_KEY_ID"] and environment["AWS_SECRET_ACCESS_KEY"]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                ["bash", "-c", 'bash -c "$0" && exec bash -c "$1"', task["setup"], task["run"]],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def until(self, condition):
        wait_for(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        return self

    def evict(self, number):
        """As a shutdown or a power cut does: to every process at once."""
        if self.process.poll() is None:
            top = psutil.Process(self.process.pid)
            for process in [top, *top.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.send_signal(number)
        return self

    def ends(self, code):
        assert self.process.wait() == code, self.output
        assert "Traceback" not in self.output
        return self


class User:
    def __init__(self, folder, s3, few_libraries, monkeypatch, capsys):
        self.url, self.project = s3.url, Project(folder / "the repo")
        self.data, self.run = f"{s3.url}/data", f"{s3.url}/runs/a"
        self.train = f"train {self.data} --out {self.run} --network sparse-16"
        self.study = f"study run cake --store {s3.url}/store"
        self.pauses, self.machines, self._few = [], [], {"FEW_LIBRARIES": str(few_libraries)}
        self._folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        self.sky = StandIn(folder / "bin")
        self.project.commit(
            {"program/theories/sugar.md": THEORY, "studies/cake/study.toml": STUDY, "bake.sh": BAKE}
        )
        monkeypatch.chdir(self.project.root)
        monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        monkeypatch.setattr(control, "sleep", self.pauses.append)
        self.watched, self.keep_watch = [], watcher.keep_watch
        monkeypatch.setattr(watcher, "keep_watch", lambda *job: self.watched.append(job))

    def __call__(self, line, *more, code=0):
        self._monkeypatch.setattr(sys, "argv", ["delegate", *shlex.split(line), *more])
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        ran = Ran(*self._capsys.readouterr())
        assert ended.value.code == code, ran.out + ran.err
        return ran

    def cloud(self, verb, line, *more, code=0):
        """A later flag replaces these."""
        where = "" if "--regions" in line else WHERE
        return self(f"cloud {verb} --hours 1 {where} {line}", *more, code=code)

    def plan(self, line, *more):
        return self.cloud("plan", line, *more, "--json").json

    def launch(self, line, *more):
        """The job, with the tasks that SkyPilot was handed."""

        job = self.cloud("launch", line, *more, "--json").json
        documents = yaml.safe_load_all(self.sky["submitted"][-1])
        return job | {"tasks": [task for task in documents if "run" in task]}

    def status(self, job):
        return self(f"cloud status {job['name']} --json").json

    def starts(self, job):
        return JobHistory(job["store"], job["name"]).starts()

    def machine(self, job, stage=1, programs=None, **variables):
        folder = self._folder / f"machine-{len(self.machines)}"
        task, variables = job["tasks"][stage - 1], self._few | variables
        self.machines.append(Machine(folder, task, job["secrets"], programs or {}, variables))
        return self.machines[-1]


@pytest.fixture(scope="session")
def few_libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    for pin in pins(LIBRARIES):
        library = distribution(pin.partition("=")[0])
        tops = set(re.findall(r"^\w[^/,]*", library.read_text("RECORD"), re.MULTILINE))
        for top in tops - {"__pycache__"}:
            (folder / top).symlink_to(library.locate_file(top))
    return folder


@pytest.fixture
def user(tmp_path, s3, few_libraries, monkeypatch, capsys):
    user = User(tmp_path.resolve(), s3, few_libraries, monkeypatch, capsys)
    yield user
    for machine in user.machines:
        machine.evict(signal.SIGKILL).process.wait()
    # A watcher that has just started holds no lock yet, so it is known by this test's `sky`.
    for process in psutil.process_iter(["cmdline"]):
        if {watcher.__name__, str(user.sky.program)} <= set(process.info["cmdline"] or ()):
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture
def dataset(user):
    return synthesize(user.data, 2000)
