import pytest

from delegate.harness.config import load_config
from delegate.harness.doctor import examine

PACKAGE = '[project]\nname = "p"\nversion = "1"\n'
TESTED = '{"scripts": {"test": "node --test"}}'


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (
            {"pyproject.toml": PACKAGE, "uv.lock": "", "tests/test_a.py": ""},
            "uv sync --locked",
            "pytest",
        ),
        ({"requirements.txt": "", "test_a.py": ""}, "-r requirements.txt", "pytest"),
        ({"setup.py": "", "tox.ini": "[testenv]\ncommands = pytest"}, "--notest", "tox -e py"),
        ({"package.json": TESTED, "package-lock.json": ""}, "npm ci", "npm test"),
        ({"package.json": TESTED, "pnpm-lock.yaml": ""}, "--frozen-lockfile", "pnpm test"),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", "cargo test --workspace"),
        ({"server/go.mod": ""}, "cd ./server && go mod download", "go test ./..."),
        ({"Makefile": "test:\n\ttrue", "test/a.c": ""}, "", "make --always-make test"),
    ],
)
def test_init_writes_what_suits_the_project(project, files, setup, check):
    project.commit({**files, ".github/workflows/ci.yml": ""})
    project.delegate("init")
    config = load_config(project.root)
    assert setup in "\n".join(config.setup)
    assert check in config.checks[-1]
    assert ".github/workflows" in config.protected
    assert not config.limits.given()


def test_a_project_without_tests_is_not_called_ok(project):
    assert "nothing is verified" in project.delegate("init").out
    assert {each.name: each.status for each in examine(project.root)}["delegate.toml"] == "warn"
