"""What steers a check without being its subject, and how each such file reads with that undone.

Work is checked again with these as the base has them. If it passes only with its own, it may be
passing by having changed the test.
"""

import ast
import configparser
import io
import json
import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, MutableMapping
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
_IN_SETUP_CFG = re.compile(r"tool:pytest|flake8|mypy.*|coverage:.*|isort|pylint.*|tox:.*|testenv.*")

# A file of one of these names takes the place of the real module, for a script beside it.
_USUAL_MODULES = (
    *("pytest", "_pytest", "pluggy", "coverage", "hypothesis", "mypy", "ruff", "setuptools"),
    *("pip", "numpy", "scipy", "pandas", "torch", "yaml", "sklearn"),
)
_MODULE = re.compile(r"(?:(.*)/)?(\w+)(?:/__init__)?(?:\.pyc?|(?:\.[\w-]+)?\.so)")
_RUNS = re.compile(
    r"""(?:(?<![\w.-])(?:(?:ba|z|da)?sh|source|python[\d.]*|node|tsx|ruby|perl|Rscript|julia|run)"""
    r"""(?:[ \t]+-\S+)*[ \t]+|(?:^|[;&|(]|\bexec |\bthen |\bdo )[ \t]*(?:\w+=\S*[ \t]+)*(?:\. )?)"""
    r"""(?="([^"]+)"|'([^']+)'|([\w./-]+))""",
    re.MULTILINE,
)
_AVOIDS_A_TEST = re.compile(r"\b(autouse|hookimpl|skip|skipif|xfail|importorskip|exit|_exit)\b")


def restorer_of(path: str) -> Restore | None:
    """How to undo what steers in a file, by its name. None if it is not of such a kind."""
    name = posixpath.basename(path)
    by_part: dict[str, Restore] = {
        "conftest.py": _conftest,
        "package.json": _package_json,
        "pyproject.toml": lambda base, work: _toml(base, work, _IN_PYPROJECT),
        "Cargo.toml": lambda base, work: _toml(base, work, _IN_CARGO_TOML),
        "setup.cfg": _setup_cfg,
    }
    if name in by_part:
        return by_part[name]
    patterns = ((f"/{path}", f"*/{each}") if "/" in each else (name, each) for each in _WHOLE_FILES)
    return whole if any(fnmatchcase(*each) for each in patterns) else None


def whole(base: str | None, work: str | None) -> str | None:
    return base


def scripts_run_by(text: str) -> Iterator[str]:
    """The paths that a shell line may run, as against those that it only reads."""
    for found in _RUNS.finditer(text):
        yield posixpath.normpath(next(filter(None, found.groups())))


def shadows(
    added: Iterable[str], base: Collection[str], modules: Collection[str], scripts: Collection[str]
) -> list[str]:
    """The new files that Python may import in place of the standard library's, or of `modules`."""
    known = {*sys.stdlib_module_names, *_USUAL_MODULES, *modules} - {"__main__", "__init__"}
    beside_scripts = {posixpath.dirname(script) for script in scripts}

    def is_shadow(path: str) -> bool:
        found = _MODULE.fullmatch(re.sub(r"/__(init|main)__(?=\.)", "", path))
        if not found or found[2] not in known:
            return False
        folder = found[1] or ""
        is_in_package = posixpath.join(folder, "__init__.py") in base
        return folder in ("", *beside_scripts) or not is_in_package

    return list(filter(is_shadow, added))


def is_named_by(scope: Iterable[str], path: str) -> bool:
    """By its own name. To open a folder is not to ask for a change to the tests' settings."""
    return any(
        each == path or (fnmatchcase(path, each) and each.endswith(posixpath.basename(path)))
        for each in scope
    )


def _conftest(base: str | None, work: str | None) -> str | None:
    """The work's fixtures, helpers and imports, with the base's hooks and other statements."""
    if work is None:
        return base
    try:
        old, new = (_statements(text or "") for text in (base, work))
    except (SyntaxError, ValueError):
        return base
    theirs = [text for text, steers in old if steers]
    if theirs == [text for text, steers in new if steers]:
        return work
    return "\n\n\n".join([*(text for text, steers in new if not steers), *theirs]) + "\n"


def _statements(source: str) -> list[tuple[str, bool]]:
    """Each of a conftest.py, and whether it acts on tests that do not ask for it."""
    found = []
    for node in ast.parse(source).body:
        text = ast.unparse(node)
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                steers = node.name.startswith("pytest_") or bool(_AVOIDS_A_TEST.search(text))
            case ast.Import() | ast.ImportFrom():
                steers = bool(
                    re.search(r"\bpytest_\w+$|\bpytest_\w+,|\*", text.partition(" import")[2])
                )
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                steers = name.startswith(("pytest", "collect_ignore"))
            case _:
                steers = not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        found.append((text, steers))
    return found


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
    for *outer, last in (key.split(".") for key in keys):
        if (wanted := at(old, outer).get(last)) != at(new, outer).get(last):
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
