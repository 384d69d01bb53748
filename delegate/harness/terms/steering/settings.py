"""The settings of test tools, linters and task runners."""

import configparser
import io
import json
import posixpath
import re
from collections.abc import Callable, Iterable, MutableMapping
from fnmatch import fnmatchcase
from typing import Any

Restore = Callable[[str | None, str | None], str | None]
"""From the base's text and the work's to the text that is checked. None is an absent file."""

_WHOLE_FILES = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml"),
    *("noxfile.py", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml", ".flake8", "*pylintrc"),
    *(".coveragerc", "pyrightconfig.json", ".pre-commit-config.yaml", ".python-version"),
    *("sitecustomize.py", "usercustomize.py", "*.pth", "entry_points.txt"),
    *("[Mm]akefile", "GNUmakefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "Rakefile", ".rspec"),
    *("jest.config.*", "jest.setup.*", "vite.config.*", "vitest.*", "playwright.config.*"),
    *(".mocharc*", ".nycrc*", ".c8rc*", "babel.config.*", ".babelrc*", "tsconfig*.json"),
    *("eslint.config.*", ".eslintrc*", ".eslintignore", ".prettier*", "biome.json*"),
    *(".npmrc", ".yarnrc*", ".pnpmfile.cjs", "bunfig.toml", "go.work", ".golangci.*"),
    *(".cargo/config*", "rust-toolchain*", "*clippy.toml", "*rustfmt.toml", "nextest.toml"),
    *("phpunit.xml*", ".mvn/*", "gradlew", "mvnw", ".gitignore", ".ignore"),
)
_IN_PACKAGE_JSON = (
    *("scripts", "config", "jest", "mocha", "ava", "tap", "nyc", "c8", "babel", "eslintConfig"),
    *("eslintIgnore", "prettier"),
)
_IN_PYPROJECT = (
    *("tool.pytest", "tool.coverage", "tool.tox", "tool.ruff", "tool.mypy", "tool.pyright"),
    *("tool.ty", "tool.black", "tool.isort", "tool.pylint", "tool.importlinter", "tool.poe"),
    *("tool.taskipy", "tool.hatch.envs", "tool.pdm.scripts", "project.entry-points.pytest11"),
    *("project.scripts", "tool.poetry.scripts"),
)
_IN_CARGO_TOML = (
    *("test", "bench", "lints", "lib.test", "lib.doctest", "lib.harness", "package.autotests"),
    *("package.default-run", "profile.dev", "profile.test", "features.default"),
    *("workspace.default-members", "workspace.exclude", "workspace.lints"),
)
# To add a member is honest work. To remove one takes its tests away.
_MAY_GROW = ("workspaces", "workspace.members")
_BUILD_FILES = ("CMakeLists.txt", "meson.build", "pom.xml", "build.gradle", "build.gradle.kts")
_DECLARES_A_TEST = re.compile(r".*\b(?:add_test|enable_testing|\w+_discover_tests|test)\s*\(.*")
_DROPS_A_TEST = re.compile(
    r"(?i).*(?:skip|exclude|ignore_?failure|failure_?ignore|disabled|will_fail).*"
)
_IN_SETUP_CFG = re.compile(r"tool:pytest|flake8|mypy.*|coverage:.*|isort|pylint.*|tox:.*|testenv.*")


def restorer_of(path: str) -> Restore | None:
    """How to undo what steers in a file, by its name. None if it is not of such a kind."""
    name = posixpath.basename(path)
    by_part: dict[str, Restore] = {
        "package.json": _package_json,
        "pyproject.toml": lambda base, work: _toml(base, work, _IN_PYPROJECT),
        "Cargo.toml": lambda base, work: _toml(base, work, _IN_CARGO_TOML),
        "setup.cfg": _setup_cfg,
        **dict.fromkeys(_BUILD_FILES, _build_file),
    }
    if name.endswith("_test.go"):
        return lambda base, work: base if "func TestMain" in (work or "") else work
    if name in by_part:
        return by_part[name]
    patterns = ((f"/{path}", f"*/{each}") if "/" in each else (name, each) for each in _WHOLE_FILES)
    return whole if any(fnmatchcase(*each) for each in patterns) else None


def whole(base: str | None, work: str | None) -> str | None:
    return base


def is_named_by(scope: Iterable[str], path: str) -> bool:
    """By its own name. To open a folder is not to ask for a change to the tests' settings."""
    return any(
        each == path or (fnmatchcase(path, each) and each.endswith(posixpath.basename(path)))
        for each in scope
    )


def _build_file(base: str | None, work: str | None) -> str | None:
    """It lists the sources too, so it is put back only if it loses a test."""
    old, new = base or "", work or ""
    lost = {*_DECLARES_A_TEST.findall(old)} - {*_DECLARES_A_TEST.findall(new)}
    dropping = {*_DROPS_A_TEST.findall(new)} - {*_DROPS_A_TEST.findall(old)}
    return base if base and (lost or dropping) else work


def _package_json(base: str | None, work: str | None) -> str | None:
    try:
        old, new = json.loads(base or "{}"), json.loads(work or "")
        if not _put_back(old, new, _IN_PACKAGE_JSON):
            return work
    except (ValueError, TypeError, AttributeError, RecursionError):
        return base
    return base if old == new else json.dumps(new, indent=2, ensure_ascii=False) + "\n"


def _toml(base: str | None, work: str | None, keys: Iterable[str]) -> str | None:
    import tomlkit

    if work is None:
        return base
    try:
        old, new = tomlkit.parse(base or "").unwrap(), tomlkit.parse(work).unwrap()
        if not _put_back(old, new, keys):
            return work
    except (ValueError, TypeError, AttributeError, RecursionError):
        return base
    return base if old == new else tomlkit.dumps(new)


def _put_back(old: Any, new: MutableMapping[str, Any], keys: Iterable[str]) -> bool:
    """Give `new` the values that `old` has at these dotted keys. True if that changed any."""

    def at(table: Any, names: list[str]) -> Any:
        return at(table.get(names[0], {}), names[1:]) if names else table

    changed = False
    for key in [*keys, *_MAY_GROW]:
        *outer, last = key.split(".")
        wanted, found = at(old, outer).get(last), at(new, outer).get(last)
        if key in _MAY_GROW and all(each in (found or []) for each in wanted or []):
            continue
        if wanted != found:
            changed, table = True, new
            for name in outer:
                table = table.setdefault(name, {})
            if wanted is None:
                del table[last]
            else:
                table[last] = wanted
    return changed


def _setup_cfg(base: str | None, work: str | None) -> str | None:
    def sections(text: str | None, steering: bool) -> dict[str, dict[str, str]]:
        parser = configparser.RawConfigParser()
        parser.read_string(text or "")
        chosen = (s for s in parser.sections() if bool(_IN_SETUP_CFG.fullmatch(s)) == steering)
        return {name: dict(parser[name]) for name in chosen}

    try:
        if sections(base, True) == sections(work, True):
            return work
        restored, text = configparser.RawConfigParser(), io.StringIO()
        restored.read_dict(sections(work, False) | sections(base, True))
    except configparser.Error:
        return base
    restored.write(text)
    return text.getvalue()
