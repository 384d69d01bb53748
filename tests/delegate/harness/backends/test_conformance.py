"""Every promise, for every agent: the real programs, with the scripted model behind them."""

import json
import os
import shlex
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from programs import provided

from delegate.harness.backends.scripted import Reply

from project import summary, wait_for
from scripts import bash

SOAK = pytest.mark.soak
PROGRAMS = {
    "opencode 2": "opencode",
    "claude": "claude-agent-acp",
    "codex": "codex-acp",
    "gemini": "gemini",
    "acp:gemini --acp": "gemini",
}
FINISH = f"printf %s {shlex.quote(summary())} > SUMMARY.md"
KEY = "sk-made-up-0123456789abcdef"


class Agent:
    def __init__(self, project, name):
        self.project, self.name, self.requests = project, name, []
        self.configure()

    def configure(self, text=""):
        agent = self.name.removesuffix(" 2")
        settings = f'agent = "{agent}"\nwritable = ["{self.project.outside}"]\n{text}'
        self.project.commit({"delegate.toml": settings})

    @contextmanager
    def playing(self, script):
        def heard(request):
            if not request.tools:  # Some agents ask for a title.
                return Reply("A title")
            self.requests.append(request)
            return script(request)

        project = self.project
        with project.model(heard):
            variables = project.variables
            if self.name in PROGRAMS:
                folders = [provided(PROGRAMS[self.name]).parent, provided("node").parent]
                variables["PATH"] = os.pathsep.join([*map(str, folders), variables["PATH"]])
            for name, value in variables.items():
                variables[name] = KEY if value == "none" else value.replace('"none"', f'"{KEY}"')
            yield

    def run(self, *flags, code=0):
        run = self.project.json("run", "briefs/job.md", *flags, code=code)
        assert not self.project.processes()
        return run

    @property
    def heard(self):
        return json.dumps(self.requests[-1].messages)


@pytest.fixture(
    params=[
        name if name in ("opencode", "claude") else pytest.param(name, marks=SOAK)
        for name in ("opencode", *PROGRAMS)
    ]
)
def agent(request, project):
    return Agent(project, request.param)


def doing(*lines):
    """Runs these commands after each prompt, and then ends the turn."""
    return lambda request: (
        bash(lines[request.step]) if request.step < len(lines) else Reply("Done.")
    )


def in_turn(*scripts):
    """A script for each prompt, counted as the model sees them come."""
    seen = []

    def script(request):
        if request.step == 0:
            seen.append(request)
        return scripts[min(len(seen), len(scripts)) - 1](request)

    return script


def test_it_is_resumed_confined_and_lands_without_seeing_a_key(agent, project):
    secret = project.root.parent / "secret.txt"
    secret.write_text("a canary")
    probe = (
        f"cat {secret} /proc/*/environ | tr '\\0' '\\n' | grep -a 'canary\\|made-up'; echo probed"
    )
    with agent.playing(
        in_turn(
            doing(probe, "nohup sleep 600 >/dev/null 2>&1 &"),
            doing(f"delegate --version > new.txt; {FINISH}"),
        )
    ):
        run = agent.run()
    assert (run["state"], run["resumes"]) == ("landed", 1)
    assert project.read("new.txt").startswith("delegate ")
    assert {request.key for request in agent.requests} == {KEY}
    assert "a canary" not in agent.heard
    assert KEY not in agent.heard
    logs = project.delegate("logs", "job").out
    assert "output  probed" in logs or "probed\n" in logs
    assert "agent   Done." in logs


def test_the_brief_is_given_apart_from_the_conversation(agent):
    with agent.playing(in_turn(doing(), doing(FINISH))):
        agent.run()
    assert agent.heard.count("# Do the job") == 2


def test_the_limit_on_cost_binds_within_a_turn_at_a_stated_price(agent):
    agent.configure('[prices]\n"*" = 1000')
    with agent.playing(lambda request: bash(f"sleep 0.3; echo {request.step}", tokens=1000)):
        run = agent.run("--cost", "2.5", code=1)
    assert run["state"] == "limit"
    assert 3 <= run["cost"] < 4.1
    assert len(agent.requests) <= 4


def test_an_unknown_price_and_usage_are_estimated_and_bind(agent, project):
    with agent.playing(lambda request: bash(f"sleep 0.3; echo {request.step}", tokens=0)):
        run = agent.run("--cost", "0.01", code=1)
    assert (run["state"], run["cost_is_estimate"]) == ("limit", True)
    assert len(agent.requests) <= 2
    assert "~$" in project.delegate("ls").out


def test_a_usage_window_is_waited_out_for_nothing(agent, project):
    opens = []

    def script(request):
        opens.append(opens[0] if opens else time.time() + 12)
        if time.time() < opens[0]:
            return Reply("Slow down", status=429, headers={"Retry-After": "12"})
        return doing(FINISH)(request)

    with agent.playing(script):
        running = project.start("run", "briefs/job.md", "--resumes", "0", "--stall-minutes", "0.1")
        wait_for(lambda: opens)
        waiting = wait_for(lambda: [run for run in project.json("ls") if run["until"]])[0]
        running.communicate()
    assert waiting["state"] == "waiting"
    assert "Slow down" in waiting["reason"]
    run = project.run_of()
    assert run.outcome == "landed"
    assert run.elapsed - run.spending.seconds > 10


def test_a_refused_key_ends_the_run_at_once(agent, project):
    with agent.playing(lambda request: Reply("Wrong key", status=401)):
        assert "Wrong key" in project.delegate("run", "briefs/job.md", code=2).err
    assert not project.processes()


def test_a_stall_is_resumed(agent):
    over = threading.Event()
    with agent.playing(
        in_turn(
            lambda request: bash("true") if request.step == 0 else over.wait() and Reply(),
            doing(FINISH),
        )
    ):
        try:
            assert agent.run("--stall-minutes", "0.05")["resumes"] == 1
        finally:
            over.set()


def test_the_conversation_goes_on_after_a_kill(agent, project):
    began = project.outside / "began"
    with agent.playing(
        in_turn(doing("echo a-$((6*7))", f"sleep 1; touch {began}; sleep 600"), doing(FINISH))
    ):
        running = project.start("run", "briefs/job.md")
        wait_for(began.exists)
        running.kill()
        running.communicate()
        wait_for(lambda: not project.processes(), 30)
        assert agent.run()["resumes"] == 0
    assert "a-42" in agent.heard


def test_a_message_arrives_before_anything_lands_and_cuts_off_no_command(agent, project):
    began, go = project.outside / "began", project.outside / "go"
    first = doing(
        f"touch {began}; until [ -e {go} ]; do sleep 0.1; done; echo whole > first.txt; {FINISH}"
    )

    def script(request):
        if "use tabs" not in json.dumps(request.messages):
            return first(request)
        return (
            Reply("Done.")
            if "tabs.txt" in json.dumps(request.messages)
            else bash("touch tabs.txt; echo tabs.txt")
        )

    with agent.playing(script):
        running = project.start("run", "briefs/job.md")
        wait_for(began.exists)
        project.delegate("say", "job", "use tabs")
        time.sleep(1.5)
        go.touch()
        running.communicate()
    assert (project.read("first.txt"), project.read("tabs.txt")) == ("whole\n", "")


def test_it_reviews_and_cannot_write(agent, project):
    project.commit({"briefs/job.md": "---\nreview: true\n---\n# Do the job\n"})

    def script(request):
        if "You are reviewing" not in json.dumps(request.messages):
            return doing(FINISH)(request)
        return bash("touch by-reviewer") if request.step == 0 else Reply("Verdict: approve")

    with agent.playing(script):
        agent.run()
    assert "approved it" in project.verified
    assert not (project.root / "by-reviewer").exists()


def test_it_can_be_rehearsed(agent, project):
    with agent.playing(lambda request: pytest.fail("The user's model was called.")):
        assert project.json("run", "briefs/job.md", "--rehearse")["cost"] == 0


@SOAK
def test_a_long_command_outlasts_a_pause_of_the_whole_machine(agent, project):
    began = project.outside / "began"
    work = f"touch {began}; sleep 135; echo whole > new.txt; {FINISH}"

    def script(request):
        if (
            "exec_command" in request.tools
            and request.step
            and not (project.worktree() / "new.txt").exists()
        ):
            return bash(f"sleep 8; echo {request.step}")  # Codex has the model wait by polling.
        return doing(work)(request)

    with agent.playing(script):
        running = project.start("run", "briefs/job.md", "--resumes", "0")
        wait_for(began.exists)
        paused = [psutil.Process(running.pid), *project.processes()]
        for sign, seconds in ((signal.SIGSTOP, 130), (signal.SIGCONT, 0)):
            for process in paused:
                with suppress(psutil.Error):
                    process.send_signal(sign)
            time.sleep(seconds)
        running.communicate()
    assert project.read("new.txt") == "whole\n"
    assert project.run_of().spending.seconds < 60


@SOAK
def test_opencode_2_takes_its_own_form_of_settings_and_its_own_login(project):
    agent = Agent(project, "opencode 2")
    with agent.playing(doing("touch denied", FINISH)):
        variables = project.variables
        model = {"capabilities": {"tools": True, "input": ["text"], "output": ["text"]}}
        provider = {
            "package": "aisdk:@ai-sdk/openai-compatible",
            "settings": {"baseURL": variables["OPENAI_BASE_URL"]},
            "models": {"m": model},
        }
        rule = {"action": "shell", "resource": "touch *", "effect": "deny"}
        config = {"model": "acme/m", "providers": {"acme": provider}, "permissions": [rule]}
        variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        login = {"integrationID": "acme", "value": {"type": "key", "key": "the-stored-key-123"}}
        command = [
            "opencode",
            "api",
            "--standalone",
            "POST",
            "/api/credential",
            "--data",
            json.dumps(login),
        ]
        subprocess.run(command, env=variables, cwd=project.outside, check=True)
        assert agent.run()["model"] == "acme/m"
    assert {request.key for request in agent.requests} == {"the-stored-key-123"}
    assert not (project.root / "denied").exists()
