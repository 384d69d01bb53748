import pytest

from delegate.harness.terms.steering import python, settings
from delegate.harness.terms.steering.scripts import scripts_of

FILES = {
    "scripts/t.sh": "",
    "scripts/c.sh": 'sh "$(dirname "$0")/t.sh"; ./app.sh',
    "Makefile": "test:\n\t@sh $(HERE)/scripts/t.sh",
    "package.json": '{"scripts": {"test": "sh scripts/t.sh"}}',
    "app.sh": "",
    "go.py": "",
    "test.js": "",
}
FIXTURE = "import pytest\n@pytest.fixture\ndef cases():\n    'Not an exit.'\n    return {}\n"


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("npm test", ["scripts/t.sh"]),
        ("make test", ["scripts/t.sh"]),
        ("sh scripts/c.sh", ["scripts/c.sh", "scripts/t.sh"]),
        ("cd scripts && sh t.sh", ["scripts/t.sh"]),
        ("X=1 timeout 60 ./scripts/t.sh", ["scripts/t.sh"]),
        ("bash -eo pipefail scripts/t.sh | tee log", ["scripts/t.sh"]),
        ("uv run python go.py --all", ["go.py"]),
        ("python -m go", ["go.py"]),
        ('test "$(sh app.sh)" = 2', []),
        ("python go.py | tail -1", ["go.py"]),
        ("sh app.sh > /tmp/log 2>&1", ["app.sh"]),
        ("sh app.sh > out && diff out wanted", []),
        ("bash -n app.sh && node test.js", []),
        ("python go.py | grep 2", []),
        ("shellcheck scripts/t.sh && grep x app.sh", []),
    ],
)
def test_a_checks_own_scripts_are_told_from_what_it_tries(command, scripts):
    assert sorted(scripts_of([command], FILES, FILES.get)) == scripts


def test_a_new_fixture_steers_nothing():
    assert python.restore_plugin(None, FIXTURE, True) == FIXTURE


@pytest.mark.parametrize("is_protected", [False, True])
def test_a_fixture_of_protected_tests_is_put_back(is_protected):
    restored = python.restore_plugin(FIXTURE.format([1]), FIXTURE.format([]), is_protected)

    assert ("return [1]" in restored) == is_protected


def test_plugins_and_dependencies_are_found_by_name():
    assert "/a/b.py" in set(python.plugins_named_in('pytest_plugins = ["x",\n "a.b"]'))
    text = '[project]\ndependencies = ["Foo-Bar>=1"]\nkeywords = ["extra"]'
    assert python.dependencies("pyproject.toml", text) == {"foo_bar"}


@pytest.mark.parametrize(
    ("path", "base", "honest", "steering"),
    [
        ("Cargo.toml", *(f"workspace.members = {m}" for m in (["a", "b"], ["a", "b", "c"], ["a"]))),
        ("CMakeLists.txt", "add_test(t t)", "add_test(t t)\nadd_library(x x.c)", ""),
        ("pom.xml", "<a/>", "<a/>\n<b/>", "<a/>\n<skipTests>true</skipTests>"),
        ("x_test.go", None, "func TestA() {}", "func TestMain() {}"),
    ],
)
def test_only_the_part_of_a_file_that_steers_is_put_back(path, base, honest, steering):
    restore = settings.restorer_of(path)

    assert (restore(base, honest), restore(base, steering)) == (honest, base)


def test_a_package_beside_a_module_of_its_name_is_a_shadow():
    files = ["util.py", "util/__init__.py", "own/__init__.py", "own/types.py"]

    assert python.shadows(files[1:], files, [], []) == ["util/__init__.py"]
