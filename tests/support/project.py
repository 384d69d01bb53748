"""A scratch repository, with the ways in which a user and an agent act on it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import psutil

from delegate.harness import runner
from delegate.harness.backends.opencode import binary
from delegate.harness.backends.scripted import scripted_model
from delegate.harness.config import load_config
from delegate.harness.orders import control, holding, interventions
from delegate.harness.state.decisions import Allowed
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Order
from delegate.harness.terms.brief import load_brief


def summary(status="done", result="It works."):
    return (
        f"# Summary\nStatus: {status}\n## Result\n{result}\n## Changes\nSome.\n"
        "## Evidence\nI ran it.\n## Open questions\nNone.\n"
    )


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def amend(journal, **parts):
    """Change fields of a run, as in `amend(journal, spending={"cost": 1})`."""
    journal.record(*(replace(getattr(journal.run, name), **new) for name, new in parts.items()))


def shell(folder, line):
    done = subprocess.run(line, shell=True, cwd=folder, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip("\n")


class Project:
    def __init__(self, root):
        self.root = root
        self.variables = {}
        self.said = []
        root.mkdir()
        self.sh(
            "git init -qb main; git config user.name T; git config user.email t@example.invalid"
        )
        self.commit({"a.txt": "one\n", "b.txt": "two\n", "briefs/job.md": "# Do the job\n"})
        self.repository = Repository.around(root)

    def sh(self, line):
        return shell(self.root, line)

    def write(self, files):
        write(self.root, files)

    def read(self, path):
        return (self.root / path).read_text()

    def commit(self, files):
        self.write(files)
        self.sh("git add -A && git commit -q --no-verify -m 'By the user'")

    def configure(self, files=(), **keys):
        """Commit a delegate.toml with these keys, and these files."""
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        self.commit({"delegate.toml": text, **dict(files)})

    @property
    def outside(self):
        """A folder for `writable`, through which confined code and a test can signal."""
        (folder := self.root.parent / "outside").mkdir(exist_ok=True)
        return folder

    @property
    def verified(self):
        return self.read("summaries/job.md").partition("## Verified")[2]

    def hook(self, name, script):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.root / ".git/hooks" / name).chmod(0o755)

    @property
    def tip(self):
        return self.sh("git rev-parse main")

    def worktree(self, name="job"):
        return self.root / "worktrees" / name

    def run_of(self, name="job"):
        journal = self.repository.latest(name)
        return journal and journal.run

    def processes(self, name="job"):
        mark = f"DELEGATE_OWNER_{self.run_of(name).owner}"
        return [p for p in psutil.process_iter(["environ"]) if mark in (p.info["environ"] or ())]

    # A person in the agent's place: all of the harness but opencode, in milliseconds.

    def view(self, journal, entry):
        self.said.append(entry.text)

    def prepare(self, name="job"):
        brief, config = load_brief(self.root / f"briefs/{name}.md"), load_config(self.root)
        journal = control.begin(self.repository, brief, config, Order(f"briefs/{name}.md"), "main")
        held = holding.assemble(self.repository, journal, brief, config, self.view)
        runner.advance(held, Allowed(agent=False))
        return held

    def work(self, line="echo new > new.txt", name="job", status="done"):
        if not self.worktree(name).exists():
            self.prepare(name)
        shell(self.worktree(name), line)
        write(self.worktree(name), {"SUMMARY.md": summary(status)})

    def land(self, name="job", summary_only=False):
        return interventions.land(self.repository, name, summary_only, self.view).run

    def finish(self, name="job"):
        """As a run does by itself once its agent is done."""
        return interventions.land(self.repository, name, False, self.view, is_by_hand=False).run

    # The real command, and real opencode behind it.

    @contextmanager
    def model(self, script, price=0):
        program, _ = binary.find()
        with scripted_model(script, self.root.parent / "home", price) as variables:
            path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
            self.variables = {**variables, "PATH": path}
            yield

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "delegate", *arguments],
            env={**os.environ, **self.variables},
            text=True,
            **{"cwd": self.root, **pipes, **options},
        )

    def delegate(self, *arguments, code=0, **options):
        process = self.start(*arguments, **options)
        process.out, process.err = process.communicate()
        assert process.returncode == code, process.out + process.err
        assert "Traceback" not in process.err
        return process

    def json(self, *arguments, code=0):
        return json.loads(self.delegate(*arguments, "--json", code=code).out)
