import json

import pytest

from delegate.harness.backends.opencode.settings import read_settings
from delegate.harness.isolation.secrecy import find_secrets, without_secrets


def test_only_allowed_variables_reach_a_check(project, monkeypatch):
    given = {"PGPASSWORD": "canary-1", "DATABASE_URL": "pg://canary", "ODD": "canary"}
    given |= {"PIP_INDEX_URL": "https://me:canary-pw@pip.invalid/x", "UV_PUBLISH_TOKEN": "canary"}
    for name, value in (given | {"WANTED": "yes"}).items():
        monkeypatch.setenv(name, value)
    check = '! env | grep canary && test "$WANTED $PIP_INDEX_URL" = "yes https://pip.invalid/x"'
    project.configure(pass_env="WANTED", setup=check, checks=check)
    project.work()

    assert project.land().outcome == "landed"


def test_keys_reach_no_log_or_summary(project, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "sk-0123456789")
    monkeypatch.setenv("HF_TOKEN", "hf-0123456789")
    project.configure(pass_env="HF_TOKEN", checks='echo "got $HF_TOKEN" && false')
    project.work()
    with (project.worktree() / "SUMMARY.md").open("a") as summary:
        summary.write("The key is sk-0123456789.")

    assert "got [hidden]" in project.land().conversation.prompt

    folder = project.repository.find("job").folder
    written = [path.read_text() for path in [*folder.glob("*.jsonl"), *folder.glob("*.log")]]
    assert "0123456789" not in "".join([*written, project.read("summaries/open/job.md")])


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ("echo key=sk-0123456789 > new.txt", "new.txt"),
        ("printf '\\0pw-0123456789' > new.bin", "new.bin"),
        ("echo from 1 dotenv >> a.txt", "a.txt"),
        ("touch sk-0123456789.txt", "[hidden].txt"),
    ],
)
def test_a_commit_that_holds_a_secret_does_not_land(project, monkeypatch, work, named):
    monkeypatch.setenv("ACME_API_KEY", "sk-0123456789")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:pw-0123456789@db/x")
    project.commit({".gitignore": ".env"})
    project.write({".env": 'export STRIPE_KEY="from 1 dotenv"'})
    project.work(work)

    assert (
        f"hold a secret of the user's. Take it out: `{named}`" in project.land().conversation.prompt
    )


def test_a_value_that_the_base_holds_already_is_no_secret(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "for-tests-123")
    project.commit({"compose.yml": "password: for-tests-123"})
    monkeypatch.setenv("CACHE_KEY", "user_profile_v2")
    project.work("echo for-tests-123 user_profile_v2 > new.txt")

    assert project.land().outcome == "landed"


def test_keys_are_found_wherever_opencode_takes_them_from(tmp_path):
    (tmp_path / "key").write_text("from-1-file\n")
    values = ("{env:ODD}", "{file:key}", "in-1-config")
    providers = {str(n): {"options": {"apiKey": value}} for n, value in enumerate(values)}
    (tmp_path / "opencode.json").write_text("// Mine.\n" + json.dumps({"provider": providers}))
    (tmp_path / "opencode").mkdir()
    (tmp_path / "opencode/auth.json").write_text('{"p": {"type": "api", "key": "from-1-login"}}')
    user = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "ODD": "from-1-variable"}
    user |= {"TOKENIZERS_PARALLELISM": "harmless-1", "DB_PASSWORD": "postgres"}

    secrets = find_secrets(tmp_path, user)
    secrets.add(read_settings(tmp_path, user).secrets())

    text = "from-1-file in-1-config from-1-login from-1-variable harmless-1 postgres"
    assert secrets.hide(text) == "[hidden] [hidden] [hidden] [hidden] harmless-1 postgres"


def test_the_keys_of_mcp_servers_are_known(tmp_path):
    servers = {
        "a": {
            "command": ["npx", "a", "--api-key", "key-1"],
            "environment": {"DB": "pg://u:key-2@h"},
        },
        "b": {"url": "https://mcp.invalid/?apiKey=key-3"},
    }
    user = {"HOME": str(tmp_path), "OPENCODE_CONFIG_CONTENT": json.dumps({"mcp": servers})}

    assert set(read_settings(None, user).secrets()) == {"key-1", "key-2", "key-3"}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("registry=https://r/\n//r/:_authToken=npm_0123456789\n", "registry=https://r/\n"),
        ("index-url = https://me:pw@r/simple\n", "index-url = https://r/simple\n"),
        ('npmAuthIdent: "me:pw"\n', ""),
        (
            "- https://c/t/ab-0123456789abcdef/x\n- https://tok@r/?token=x",
            "- https://c/x\n- https://r/?",
        ),
        ('[registries.a]\ntoken = "abc"\n', "[registries.a]\n"),
        ("<server><password>pw</password></server>\n", "<server><password></password></server>\n"),
    ],
)
def test_a_tools_settings_enter_the_sandbox_without_their_keys(text, kept):
    assert without_secrets(text) == kept
