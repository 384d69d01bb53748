"""Projects of uv, tox, and pip with pytest."""

import configparser
import re
import shlex
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from delegate.harness.scaffold.folder import ProjectFolder, Toolset, table_at

_MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "tox.toml",
    "*requirements*.txt",
)
_VENV, _PIP = "python3 -m venv .venv", ".venv/bin/python -m pip install --quiet"
_FOR_TESTS, _FOR_DEVELOPERS = re.compile(r"test(s|ing)?"), re.compile(r"dev(elop(ment)?)?")
_REQUIREMENTS = re.compile(
    r"requirements[-_./](\w+)\.txt|(\w+)[-_]requirements\.txt|(tests?)/requirements\.txt"
)
_FOR_SOME_ENVIRONMENTS = re.compile(r"[\w!{},.-]+:\s")
_NAMES_ITS_PACKAGES = re.compile(r"\b(packages|py_modules|package_dir|ext_modules)\b")
_FOUND_BY_SETUPTOOLS = (
    "setuptools guesses this project's packages, and will fail once it sees briefs/ and "
    "summaries/. Name yours under [tool.setuptools] in pyproject.toml. `setup` avoids this by "
    "installing only the dependencies."
)


class _Needs(NamedTuple):
    """A list of optional dependencies."""

    kind: Literal["extra", "group", "file"]
    name: str
    purpose: str
    requirements: list[str]


def with_manifest(folder: ProjectFolder) -> Toolset | None:
    if not (folder.at_top(*_MANIFESTS) or folder.anywhere("requirements/*.txt")):
        return None
    pyproject = folder.toml("pyproject.toml")
    backend = table_at(pyproject, "build-system").get("build-backend")
    signs_of_uv = folder.at_top("uv.lock", "uv.toml") or table_at(pyproject, "tool.uv")
    is_of_uv = "pyproject.toml" in folder.files and (signs_of_uv or backend == "uv_build")
    if is_of_uv:
        return _uv(folder, pyproject)
    if _tox_runs_something(folder, pyproject) and not _packages_are_guessed(folder, pyproject):
        return Toolset(
            kinds=["tox"],
            setup=[_VENV, f"{_PIP} tox", ".venv/bin/tox -e py --notest"],
            checks=[".venv/bin/tox -e py"],
            protected=list(dict.fromkeys(["tox.ini", *folder.at_top("tox.toml", "pytest.ini")])),
        )
    return _pip(folder, pyproject)


def without_manifest(folder: ProjectFolder) -> Toolset | None:
    """Loose modules. Tests deeper down belong to some other project."""
    has_tests = folder.at_top("test*.py", "*_test.py") or folder.anywhere("test*/test_*.py")
    return _pip(folder, {}) if has_tests else None


def _uv(folder: ProjectFolder, pyproject: Any) -> Toolset:
    needs = _for_tests(_in_pyproject(pyproject))
    sync = ["uv", "sync"]
    if "uv.lock" in folder.tracked:
        sync.append("--locked")
    if table_at(pyproject, "tool.uv.workspace"):
        sync.append("--all-packages")
    if is_guessed := "build-system" in pyproject and _packages_are_guessed(folder, pyproject):
        sync.append("--no-install-project")
    for each in needs:
        if (each.kind, each.name) != ("group", "dev"):
            sync += [f"--{each.kind}", each.name]

    setup, checks = [shlex.join(sync)], _pytest(folder, "uv run --no-sync python")
    if checks and not any(map(_has_pytest, needs)):
        setup.append("uv pip install pytest")
    notes = [_FOUND_BY_SETUPTOOLS] if is_guessed else []
    return Toolset(["uv"], setup, checks, _settings_of_pytest(folder), notes=notes)


def _pip(folder: ProjectFolder, pyproject: Any) -> Toolset:
    needs = _for_tests([*_in_pyproject(pyproject), *_in_other_files(folder)])
    extras = [each for each in needs if each.kind == "extra"]
    is_package = "setup.py" in folder.files or {"project", "build-system"} & {*pyproject}
    is_guessed = is_package and _packages_are_guessed(folder, pyproject)

    setup, wanted = [_VENV], []
    if is_guessed:
        wanted += _strings(table_at(pyproject, "project").get("dependencies"))
        wanted += (requirement for each in extras for requirement in each.requirements)
    elif is_package:
        wanted += ["-e", f".[{','.join(each.name for each in extras)}]" if extras else "."]
    for file in [*folder.at_top("requirements.txt"), *(n.name for n in needs if n.kind == "file")]:
        wanted += ["-r", file]
    if groups := [each.name for each in needs if each.kind == "group"]:
        setup.append(f"{_PIP} 'pip>=25.1'")  # The first with `--group`.
        wanted += (word for group in groups for word in ("--group", group))
    if checks := _pytest(folder, ".venv/bin/python"):
        wanted.append("pytest")
    if wanted:
        setup.append(f"{_PIP} {shlex.join(wanted)}")
    notes = [_FOUND_BY_SETUPTOOLS] if is_guessed and "build-system" in pyproject else []
    return Toolset(["pip"], setup, checks, _settings_of_pytest(folder), notes=notes)


def _pytest(folder: ProjectFolder, python: str) -> list[str]:
    """No check if there are no tests, since pytest then fails."""
    settings = "".join(map(folder.text, ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")))
    if folder.anywhere("test_*.py", "*/test_*.py", "*_test.py") or "python_files" in settings:
        return [f"{python} -m pytest"]
    files = folder.at_top("test.py", "tests.py") or folder.anywhere(
        "tests/test.py", "tests/tests.py"
    )
    return [f"{python} -m pytest {shlex.join(files)}"] if files else []


def _settings_of_pytest(folder: ProjectFolder) -> list[str]:
    """A new pytest.ini would outrank the project's settings, wherever they are."""
    return ["pytest.ini", *folder.at_top("pytest.toml")]


def _for_tests(lists: list[_Needs]) -> list[_Needs]:
    """Those that are named for tests, or else for developers, or else the first with pytest."""
    for usual in (_FOR_TESTS, _FOR_DEVELOPERS):
        if named := [each for each in lists if usual.fullmatch(each.purpose)]:
            return named
    return list(filter(_has_pytest, lists))[:1]


def _has_pytest(needs: _Needs) -> bool:
    return any(each.startswith("pytest") for each in needs.requirements)


def _in_pyproject(pyproject: Any) -> list[_Needs]:
    extras = table_at(pyproject, "project.optional-dependencies").items()
    groups = table_at(pyproject, "dependency-groups").items()
    return [
        *(_Needs("extra", name, name, _strings(listed)) for name, listed in extras),
        *(_Needs("group", name, name, _strings(listed)) for name, listed in groups),
    ]


def _in_other_files(folder: ProjectFolder) -> list[_Needs]:
    found = []
    for file in folder.anywhere("*requirements*.txt"):
        if named := _REQUIREMENTS.fullmatch(file):
            purpose = "".join(named.groups(""))
            found.append(_Needs("file", file, purpose, folder.text(file).split()))
    extras = _section(folder.text("setup.cfg"), "options.extras_require")
    found += (_Needs("extra", name, name, listed.split()) for name, listed in extras.items())
    in_script = folder.text("setup.py").partition("extras_require")[2]
    names = re.findall(r"""["'](\w+)["']\s*:""", in_script)
    return [*found, *(_Needs("extra", name, name, []) for name in names)]


def _tox_runs_something(folder: ProjectFolder, pyproject: Any) -> bool:
    """Whether the environment `py` has a command. If it has none, tox passes without a test."""
    of_tox = table_at(pyproject, "tool.tox")
    if ini := folder.text("tox.ini") or str(of_tox.get("legacy_tox_ini", "")):
        commands = _section(ini, "testenv").get("commands", "").replace("\\\n", " ").splitlines()
        return any(line and not _FOR_SOME_ENVIRONMENTS.match(line) for line in commands)
    return "commands" in table_at(of_tox or folder.toml("tox.toml"), "env_run_base")


def _packages_are_guessed(folder: ProjectFolder, pyproject: Any) -> bool:
    """Whether setuptools takes every folder at the top for a package, ours too."""
    backend = str(table_at(pyproject, "build-system").get("build-backend", "setuptools"))
    named = {"packages", "py-modules", "package-dir"} & {*table_at(pyproject, "tool.setuptools")}
    named_elsewhere = _NAMES_ITS_PACKAGES.search(folder.text("setup.py") + folder.text("setup.cfg"))
    is_flat = "project" in pyproject and not folder.anywhere("src/*")
    return is_flat and backend.startswith("setuptools") and not (named or named_elsewhere)


def _section(ini: str, name: str) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):  # Its own tool will say what is wrong with it.
        parser.read_string(ini)
    return dict(parser[name]) if name in parser else {}


def _strings(listed: Any) -> list[str]:
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []
