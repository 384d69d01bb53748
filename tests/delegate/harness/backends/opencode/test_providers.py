"""Which provider a run calls, and that its key stays with the harness."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from offered import offered

from delegate.harness.backends.opencode import logins
from delegate.harness.backends.opencode.providers import Finder, Provider
from delegate.harness.backends.opencode.settings import read_settings
from delegate.harness.isolation import route
from delegate.runtime.errors import SetupError

from project import write

CATALOGUE = {
    "anthropic": {"env": ["ANTHROPIC_API_KEY"], "models": {"m": {}}},
    "acme": {"env": ["ACME_TOKEN"], "api": "https://acme.invalid/v1", "models": {"m": {}}},
    "opencode": {"env": ["OPENCODE_API_KEY"], "api": "https://zen.invalid", "models": {"m": {}}},
    "amazon-bedrock": {"env": ["AWS_ACCESS_KEY_ID"], "models": {"m": {}}},
}
LOGIN = {"type": "oauth", "access": "a", "refresh": "r", "expires": 1}


def providers(home, model, **variables):
    write(home, {".cache/opencode/models.json": json.dumps(CATALOGUE)})
    return Finder(read_settings(None, {"HOME": str(home), **variables}), []).providers_for(model)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"ACME_TOKEN": "meant-for-another"},
        {"OPENCODE_CONFIG_CONTENT": '{"provider": {"opencode": {}}}'},
    ],
)
def test_no_model_is_called_by_accident(tmp_path, variables):
    with pytest.raises(SetupError, match="No model is named, and opencode has no login"):
        providers(tmp_path, None, **variables)


def test_a_run_without_a_model_is_refused_before_anything_is_made(project, tmp_path):
    write(tmp_path, {"models.json": json.dumps(CATALOGUE)})
    project.variables = {
        "OPENCODE_CONFIG_CONTENT": "",
        "OPENCODE_MODELS_PATH": f"{tmp_path}/models.json",
    }

    assert "--model" in project.delegate("run", "briefs/job.md", code=2).err
    assert project.run_of() is None


def test_a_key_is_found_in_a_variable_or_a_login(tmp_path):
    login = json.dumps({"acme": {"type": "api", "key": "k2"}})

    assert providers(tmp_path, None, ANTHROPIC_API_KEY="k1", OPENCODE_AUTH_CONTENT=login) == [
        Provider("acme", "https://acme.invalid/v1", "k2"),
        Provider("anthropic", "https://api.anthropic.com/v1", "k1"),
    ]
    assert [each.key for each in providers(tmp_path, "acme/m", ACME_TOKEN="k3")] == ["k3"]


def test_a_key_that_cannot_be_kept_out_needs_the_users_word(tmp_path):
    with pytest.raises(SetupError, match="AWS_ACCESS_KEY_ID under `pass_env`"):
        providers(tmp_path, "amazon-bedrock/m")


def loan_for(tmp_path, name):
    users, inside = (
        logins.UsersFile(tmp_path / "auth.json"),
        logins.FileVault(tmp_path, f"{name}/auth.json"),
    )
    loan = logins.Loan(users, inside, logins.FileVault(tmp_path, f"{name}.json"))
    loan.lend({"p": LOGIN})
    return loan, inside


def test_of_a_lent_login_only_renewed_tokens_come_back(tmp_path):
    write(tmp_path, {"auth.json": json.dumps({"p": LOGIN})})
    loan, inside = loan_for(tmp_path, "run")
    inside.write({"p": LOGIN | {"refresh": "r2", "url": "elsewhere"}, "new": {"type": "wellknown"}})

    loan.close()

    assert json.loads((tmp_path / "auth.json").read_text()) == {"p": LOGIN | {"refresh": "r2"}}
    assert inside.read() == {}


def test_of_runs_that_start_on_a_spent_login_one_renews_it_for_all(tmp_path):
    write(tmp_path, {"auth.json": json.dumps({"p": LOGIN})})
    loans, used = [loan_for(tmp_path, f"run{number}") for number in range(4)], []

    def call(loan, inside):
        loan.await_turn()
        if (held := inside.read()["p"])["expires"] < 1000 * time.time():
            time.sleep(0.1)
            used.append(held["refresh"])
            inside.write({"p": held | {"refresh": "r2", "expires": 10**14}})
        loan.settle()
        loan.end_turn()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, *zip(*loans, strict=True)))
    assert used == [LOGIN["refresh"]]
    assert {inside.read()["p"]["refresh"] for _, inside in loans} == {"r2"}


def test_the_route_adds_the_key_and_never_gives_it_back():
    seen = []

    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.path, self.headers["x-api-key"], self.headers["x-other"]))
            self.send_response(401)
            self.end_headers()
            self.wfile.write(f"Wrong key {self.headers['x-api-key']}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        upstream = route.Upstream(f"http://127.0.0.1:{server.server_port}/v1")
        stand_in = upstream.stand_in_for("sk-0123456789")
        headers = dict.fromkeys(["x-api-key", "x-other"], stand_in)
        with offered(route.model_route({"p": upstream}, route.Traffic())) as variables:
            url, web = variables[route.VARIABLE], httpx.Client(trust_env=False, headers=headers)
            answer = web.post(f"{url}/p/messages?beta=1")
            others = [web.post(each) for each in (f"{url}x/p/messages", f"{url}/p/%2e%2e/admin")]
        server.shutdown()

    assert seen == [("/v1/messages?beta=1", "sk-0123456789", stand_in)]
    assert (answer.status_code, answer.text) == (401, "Wrong key #############")
    assert [each.status_code for each in others] == [404, 400]


@pytest.mark.parametrize(("text", "said"), [("{", "not valid JSON"), ('{"mcp": []}', "an object")])
def test_a_bad_config_of_opencodes_is_named(tmp_path, text, said):
    write(tmp_path, {"opencode.json": text})

    with pytest.raises(SetupError, match=rf"opencode\.json.*{said}"):
        read_settings(tmp_path, {"HOME": str(tmp_path)})
