"""Where confined code can connect. Every server here is the test's own, on loopback."""

import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from delegate.harness.isolation.hosts import Host, Sources, find_sources
from delegate.harness.isolation.proxy import Proxy

from project import write


@pytest.fixture
def port(tmp_path):
    """Serves the folder `served`."""
    write(tmp_path, {"served/page": "hello"})
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_the_users_services_are_out_of_reach_and_a_refusal_names_the_setting(project, port, home):
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(home / "s"))
        service.listen()
        url = f"http://127.0.0.1:{port}/page"
        checks = [f"! curl -s {url}", f"! test -e {home}/s", f"curl -fs --noproxy '' {url}"]
        project.configure(checks=checks)
        project.work()

        prompt = project.land().conversation.prompt

    assert f"`{checks[-1]}` failed" in prompt
    assert f'`network = ["127.0.0.1:{port}"]`' in prompt
    assert f"refused connections to `127.0.0.1:{port}`" in project.read("summaries/open/job.md")


@pytest.mark.parametrize("opened_by", ["network", "variable", "settings file", "base commit"])
def test_a_host_is_opened_by_the_setting_or_by_a_tool(project, port, home, monkeypatch, opened_by):
    url = f"http://127.0.0.1:{port}"
    keys = {"network": f"127.0.0.1:{port}"} if opened_by == "network" else {}
    if opened_by == "variable":
        monkeypatch.setenv("PIP_INDEX_URL", url)
    if opened_by == "settings file":
        write(home, {".npmrc": f"registry={url}\n"})
    files = {"requirements.txt": f"--index-url {url}\n"} if opened_by == "base commit" else {}
    project.configure(files, checks=f"curl -fs {url}/page | grep hello", **keys)
    project.work()

    assert project.land().outcome == "landed"


def test_the_work_cannot_open_a_host_to_itself(project, port):
    project.configure(checks=f"curl -fs http://127.0.0.1:{port}/page")
    project.work(f"echo --index-url http://127.0.0.1:{port} > requirements.txt")

    assert project.land().outcome == "failed"


def test_a_name_that_leads_to_this_machine_is_refused_unless_the_user_chose_it(port):
    refused, host = [], Host("localhost", port)

    Proxy(Sources([host], [], []), refused.append).connect(*host).close()
    with pytest.raises(PermissionError, match="network ="):
        Proxy(Sources([], [host], []), refused.append).connect(*host)

    assert refused == [f"localhost:{port}"]


def test_nobody_is_advised_to_open_a_clouds_key_service():
    refused = []

    with pytest.raises(PermissionError, match="closed"):
        Proxy(Sources([], [], []), refused.append).connect("metadata.google.internal", 80)

    assert refused == []


@pytest.mark.parametrize("over", ["http", "ssh"])
def test_submodules_and_git_dependencies_come_through_the_harness(project, port, home, over):
    project.sh(
        "git clone -q --bare . ../served/lib.git; git -C ../served/lib.git update-server-info"
    )
    url = f"http://127.0.0.1:{port}/lib.git"
    if over == "ssh":  # A stand-in for ssh, which needs the user's key.
        script = (
            f'#!/bin/sh\ncat {home}/.ssh/id_ed25519 >&2 && cd {home}/.. && eval "git ${{2#git-}}"'
        )
        write(home, {"ssh": script, "config": f"[core]\nsshCommand = sh {home}/ssh\n"})
        url = "git@git.invalid:served/lib.git"
        project.sh(
            f"cat $GIT_CONFIG_GLOBAL >> {home}/config; echo '[ssh]variant=simple' >> {home}/config"
        )
        project.variables = {"GIT_CONFIG_GLOBAL": str(home / "config")}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in project.variables.items():
            patch.setenv(name, value)
        project.sh(f"git submodule -q add {url} lib")
        checks = [
            "test -f lib/a.txt",
            f"git clone -q {url} /tmp/again",
            f"! git -C lib push {url} HEAD:x",
        ]
        project.configure(setup="git submodule update --init", checks=checks)
        project.work("git status && echo new > new.txt")

        run = project.land()

    assert run.outcome == "landed", run.status.reason


def test_only_what_a_tool_downloads_from_is_opened(project):
    project.commit(
        {
            "pyproject.toml": 'Homepage = "https://home.invalid"\n'
            'x = { git = "https://forge.invalid/x" }\ny = "y @ git+ssh://git@b.invalid/y.git@v1"',
            "web/package-lock.json": '"resolved": "https://npm.invalid/a.tgz",\n'
            '"url": "https://donate.invalid"',
            ".pre-commit-config.yaml": "repos:\n- repo: https://hooks.invalid/h\n- repo: local",
            "README.md": "--index-url https://prose.invalid",
        }
    )

    found = find_sources(project.repository.git, "main", {}, [], {})

    names = {host.name for host in found.named if host.name.endswith(".invalid")}
    assert names == {"forge.invalid", "b.invalid", "npm.invalid", "hooks.invalid"}
    assert "ssh://git@b.invalid/y.git" in found.repositories
