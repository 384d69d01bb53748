import json
import shlex

import pytest

from delegate.harness.isolation import sandbox
from delegate.harness.isolation.secrecy import find_secrets

needs_sandbox = pytest.mark.skipif(bool(sandbox.obstacle()), reason=str(sandbox.obstacle()))


@needs_sandbox
def test_a_check_can_write_only_to_its_checkout_scratch_space_and_caches(project, tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    project.commit({"briefs/other.md": "Go."})
    project.prepare("other")
    closed = [project.root, project.root / ".git", project.worktree("other"), store, "/usr"]
    checks = [f"! touch {shlex.quote(f'{folder}/x')}" for folder in closed]
    checks += ["touch x", f"touch {tmp_path}/x", 'touch "$XDG_CACHE_HOME/x"', "git status"]
    project.commit({"delegate.toml": f"store = '{store}'\nchecks = {json.dumps(checks)}"})
    project.work()

    run = project.land()

    assert run.outcome == "landed", run.reason


def test_without_bubblewrap_a_run_says_so_or_is_refused(project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    project.variables = {"PATH": f"{tmp_path}/bin:{project.sh('echo $PATH')}"}

    project.write({"delegate.toml": "sandbox = 'required'"})
    assert "no namespaces" in project.delegate("run", "briefs/job.md", code=2).err

    project.write({"delegate.toml": "setup = ['false']"})
    assert project.delegate("run", "briefs/job.md", code=2).err.count("unconfined") == 1


def test_keys_reach_no_check_log_or_summary(project, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "sk-0123456789")
    monkeypatch.setenv("HF_TOKEN", "hf-0123456789")
    check = 'test -z "$ACME_API_KEY" && echo "got $HF_TOKEN" && false'
    project.commit({"delegate.toml": f"pass_env = ['HF_TOKEN']\nchecks = ['{check}']"})
    project.work()
    with (project.worktree() / "SUMMARY.md").open("a") as summary:
        summary.write("The key is sk-0123456789.")

    assert "got [hidden]" in project.land().prompt

    folder = project.repository.find("job").folder
    written = [path.read_text() for path in [*folder.glob("*.jsonl"), *folder.glob("*.log")]]
    assert "0123456789" not in "".join([*written, project.read("summaries/open/job.md")])


def test_keys_are_found_wherever_opencode_takes_them_from(tmp_path):
    (tmp_path / "key").write_text("from-1-file\n")
    options = [{"apiKey": value} for value in ("{env:ODD}", "{file:key}", "in-1-config")]
    (tmp_path / "opencode.json").write_text(json.dumps(options))
    (tmp_path / "opencode").mkdir()
    (tmp_path / "opencode/auth.json").write_text('{"p": {"type": "api", "key": "from-1-login"}}')
    environment = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "ODD": "from-1-variable"}

    secrets = find_secrets(
        tmp_path, environment | {"TOKENIZERS_PARALLELISM": "harmless-1", "DB_PASSWORD": "postgres"}
    )

    text = "from-1-file in-1-config from-1-login from-1-variable harmless-1 postgres"
    assert secrets.hide(text) == "[hidden] [hidden] [hidden] [hidden] harmless-1 postgres"
    assert "ODD" in secrets.variables
