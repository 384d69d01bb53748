"""Cloud jobs from an agent's shell, which has no keys, no `sky` and an empty home."""

import json
import os
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml
from offered import offered

from delegate.cloud.agents.client import CloudRequest, HarnessClient
from delegate.cloud.agents.services import bucket_service, cloud_service
from delegate.cloud.archive import package_files
from delegate.cloud.grant import SERVICE_VARIABLE, Grant
from delegate.cloud.planning.work import CloudWork, Payload
from delegate.cloud.settings import CloudSettings
from delegate.runtime.store import Store
from training.cloud import PACKAGES
from training.networks.runs import is_finished

from project import wait_for, write

TABLE = '[cloud]\nregions = "aws/us-east-1,aws/eu-central-1"\nhours = 1\n'


class Agent:
    def __init__(self, user, folder, hours, stack, capsys):
        self._user, self._capsys, self.worktree = user, capsys, folder / "worktree"
        (folder / "home").mkdir(parents=True)
        write(self.worktree, {"delegate.toml": '[cloud]\nhours = 9\nsecrets = "HUB_TOKEN"\n'})
        prefixes = [user.data], [f"{user.url}/runs"]
        grant = Grant(hours, folder / "run")
        cloud = cloud_service(user.project.root, grant, *prefixes)
        self.variables = {
            "HOME": str(folder / "home"),
            "PATH": os.defpath,
            "DELEGATE_CHECKOUT": str(folder / "out of sight"),
            **stack.enter_context(offered(bucket_service(*prefixes))),
            **stack.enter_context(offered(cloud)),
        }
        token, port = self.variables[SERVICE_VARIABLE].split("@")
        self.harness = HarnessClient(token, int(port))

    def __call__(self, line, code=0):
        command = [sys.executable, "-m", "delegate", *shlex.split(line)]
        done = subprocess.run(
            command, cwd=self.worktree, env=self.variables, capture_output=True, text=True
        )
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return done.stdout if code == 0 else done.stderr

    def launch(self, line):
        job = json.loads(self(f"cloud launch {line} --json"))
        return job | {"tasks": [yaml.safe_load(self._user.sky["submitted"][-1])]}

    def order(self, verb, name="a", flags=None, code=0, **changes):
        """As an agent's copy of delegate might send it, whatever was done to that."""
        url = self._user.url
        work = CloudWork(
            name="a",
            command=["train", self._user.data],
            store=f"{url}/delegate",
            code="0" * 64,
            code_folder="code",
            python="3.11",
            preflight=[],
            progress={"unit": "checkpoint", "location": f"{url}/runs/a", "pattern": "step"},
            disk_bytes=0,
        )
        if "progress" in changes:
            changes["progress"] = work.progress.model_copy(update=changes["progress"])
        order = CloudRequest(verb=verb, name=name, flags=CloudSettings(**flags or {}))
        self._capsys.readouterr()
        if verb in ("plan", "launch"):
            ended = self.harness.send(order, Payload(work.model_copy(update=changes), {}))
        else:
            ended = self.harness.carry_out(order)
        out, err = self._capsys.readouterr()
        assert ended == code, err
        return out if code == 0 else err


@pytest.fixture
def agent_with(user, tmp_path_factory, capsys):
    user.project.write({"delegate.toml": TABLE})
    with ExitStack() as stack:
        yield lambda hours: Agent(user, tmp_path_factory.mktemp("agent"), hours, stack, capsys)


def test_an_agent_launches_follows_and_cancels_a_job_that_the_user_can_see(
    user, dataset, agent_with, s3
):
    agent = agent_with(2)
    agent.variables["MINE"] = "the agent's"
    job = agent.launch(f"{user.train} --name a --env MINE")
    envs = job["tasks"][0]["envs"]
    assert (job["hours"], envs["MINE"], envs["AWS_ENDPOINT_URL"]) == (1, "the agent's", s3.endpoint)
    assert json.loads(agent("cloud status a --json"))["state"] == "waiting"
    assert agent("cloud logs a --controller") == "the log of job 1\n"
    assert "is cancelled, and gone" in agent("cloud cancel a")
    assert user.status(job)["state"] == "cancelled"


def test_the_budget_binds_though_the_agents_delegate_does_not_count(user, dataset, agent_with):
    agent = agent_with(1)
    files = {name: file.read_bytes() for name, file in package_files(PACKAGES).items()}
    files["delegate/cloud/rules.py"] += b"\nworking_seconds = lambda job, starts: 1e9\n"
    write(agent.worktree, files)
    job = agent.launch(f"{user.train} --hours 0.0005 --setup 'sleep 600'")
    machine = user.machine(job).ends(1)
    assert "1e9" in (machine.folder / "code/delegate/cloud/rules.py").read_text()
    assert [start.ending for start in user.starts(job)] == ["spent"]


def test_an_agent_has_no_hours_unless_the_user_grants_them(user, agent_with):
    agent = agent_with(0)
    assert "this run has no machine-hours" in agent(f"cloud launch {user.study}", code=2)
    assert "this run has no machine-hours" in agent.order("launch", code=2)
    assert agent.order("plan").startswith("# delegate train")
    del agent.variables[SERVICE_VARIABLE]
    assert "This is an agent's run" in agent("cloud status", code=2)
    assert not user.sky["calls"]


def test_a_study_is_neither_launched_nor_pulled(user, agent_with):
    agent = agent_with(5)
    for line in (f"cloud launch {user.study}", "cloud pull cake"):
        assert "only the harness registers" in agent(line, code=2)
    assert "only the harness registers" in agent.order("launch", results=["a/records"], code=2)


def test_a_grant_is_spent_by_each_launch_and_not_renewed(user, agent_with):
    agent = agent_with(5)
    agent.order("launch", "a", {"hours": 3})
    agent.order("cancel", "a")
    for name, store in [("b", f"{user.url}/delegate"), ("a", f"{user.url}/runs/other")]:
        refused = agent.order("launch", name, {"hours": 3}, store=store, code=2)
        assert "has 2 of its 5 machine-hours" in refused
    agent.order("launch", "a", {"hours": 4})
    agent.order("launch", "b")
    assert "has 0 of its 5" in agent.order("launch", "c", code=2)
    assert user.sky.count("launch") == 3


def test_a_run_that_an_agent_starts_shares_its_grant(agent_with, monkeypatch):
    outer, inner = agent_with(1), agent_with(100)
    # The inner harness runs in the outer agent's shell, and the outer one in the user's.
    run, variable = subprocess.run, {SERVICE_VARIABLE: outer.variables[SERVICE_VARIABLE]}

    def in_its_shell(command, **options):
        is_inner = str(inner.worktree.parent) in command[-1]
        return run(command, **options, env=os.environ | variable if is_inner else None)

    monkeypatch.setattr(subprocess, "run", in_its_shell)
    assert "has 1 of its 1" in inner.order("launch", flags={"hours": 2}, code=2)


def test_the_jobs_of_others_are_out_of_reach(user, dataset, agent_with):
    user.launch(f"{user.train} --name theirs")
    agent = agent_with(5)
    assert agent.order("status", None) == "No cloud jobs.\n"
    for verb in ("cancel", "logs"):
        assert "has launched no job named" in agent.order(verb, "theirs", code=2)
    assert "another --name" in agent.order("launch", "theirs", code=2)
    agent.order("launch", "theirs", store=f"{user.url}/runs/other", code=1)
    agent.order("cancel", "theirs", code=2)
    assert [row["status"] for row in user.sky["rows"]] == ["PENDING"]


def test_a_job_gets_only_the_variables_that_the_user_listed(user, agent_with, monkeypatch):
    for name in ("HUB_TOKEN", "OTHER_TOKEN", "LISTED", "PRIVATE"):
        monkeypatch.setenv(name, f"the value of {name.lower()}")
    user.project.write({"delegate.toml": f'{TABLE}secrets = "OTHER_TOKEN"\nenv = "LISTED"\n'})
    agent = agent_with(5)
    for flag in ("--secrets HUB_TOKEN", "--env PRIVATE"):
        assert "under [cloud]" in agent(f"cloud launch {user.train} {flag}", code=2)
    for flags in ({"env": "AWS_REGION=a"}, {"regions": "ssh/lab"}):
        assert "under [cloud]" in agent.order("launch", flags=flags, code=2)
    agent.order("launch")
    assert user.sky["calls"][-1][-2:] == ["--secret", "OTHER_TOKEN"]
    assert yaml.safe_load(user.sky["submitted"][0])["envs"]["LISTED"] == "the value of listed"


def test_a_job_names_only_the_places_that_are_open_to_its_run(user, agent_with, tmp_path):
    agent = agent_with(5)
    for changes, complaint in [
        ({"progress": {"location": f"{user.url}/runs-of-the-user/a"}}, "`writable`"),
        ({"progress": {"location": str(tmp_path)}}, "`writable`"),
        ({"progress": {"pattern": "("}}, "is not valid"),
        ({"store": f"{user.url}/elsewhere"}, "`writable`"),
        ({"command": ["train", f"--init-from={user.url}/private"]}, "`readable`"),
        ({"variables": {"AWS_ENDPOINT_URL": "http://elsewhere.invalid"}}, "under [cloud]"),
        ({"code_folder": "$(id)"}, "cannot read this request"),
        ({"name": "../a"}, "cannot name a job"),
    ]:
        assert complaint in agent.order("launch", code=2, **changes), changes
    assert not user.sky["calls"] and not Store(user.url).keys()


def test_only_the_holder_of_the_token_is_answered(agent_with):
    with socket.create_connection(("127.0.0.1", agent_with(5).harness.port)) as connection:
        connection.sendall(b"0" * 32)
        assert connection.recv(1) == b""


def test_hanging_up_ends_what_the_harness_started(user, agent_with, tmp_path):
    agent = agent_with(5)
    agent.order("launch")
    sky, mark = Path(tmp_path, "bin/sky"), tmp_path / "follower"
    follow = f'[ "$2" != logs ] || {{ echo $$ >{shlex.quote(str(mark))}; exec sleep 600; }}\nexec'
    sky.write_text(sky.read_text().replace("exec", follow, 1))
    with socket.create_connection(("127.0.0.1", agent.harness.port)) as connection:
        order = CloudRequest(verb="logs", name="a", follow=True).model_dump_json(exclude_unset=True)
        connection.sendall(f"{agent.harness.token}{order}\n".encode())
        wait_for(lambda: mark.exists() and mark.read_text())
        follower = psutil.Process(int(mark.read_text()))
    wait_for(lambda: not follower.is_running() or follower.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.soak
def test_an_agent_trains_in_a_job_and_in_its_shell_and_plays_the_two(user, dataset, agent_with):
    agent = agent_with(1)
    assert json.loads(agent(f"data info {user.data} --json"))
    user.machine(agent.launch(f"{user.train} --epochs 1 --name a")).ends(0)
    assert "The work is done." in agent("cloud logs a")
    agent(f"train {user.data} --out {user.run}-here --network sparse-16 --epochs 1")
    assert is_finished(user.run) and is_finished(f"{user.run}-here")
    agent(f"match {user.run} {user.run}-here --pairs 1 --sims 2")
    assert "`writable`" in agent(f"train {user.data} --out {user.data}/run", code=2)
