"""What steers a check in Python: pytest's plugins, and modules that take the place of others."""

import ast
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from delegate.runtime.documents import parse_toml
from delegate.runtime.errors import InputError

_USUAL_MODULES = (
    *("pytest", "_pytest", "pluggy", "coverage", "hypothesis", "mypy", "ruff", "setuptools"),
    *("pip", "numpy", "scipy", "pandas", "torch", "yaml", "sklearn"),
)
_MODULE = re.compile(r"(?:(.*)/)?(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.so)")
TEST_FILE = re.compile(r"(.*/)?(conftest|test_\w+|\w+_test)\.py")
_AVOIDS_A_TEST = {"autouse", "hookimpl", "skip", "skipif", "xfail", "importorskip", "exit", "_exit"}
_PATCHES = {"patch", "setattr", "setitem", "MonkeyPatch", "modules", "exec", "eval", "__import__"}


class _Statement(NamedTuple):
    text: str
    steers: bool
    """Whether it acts on tests that do not ask for it."""
    defines: str | None


def shadows(
    added: Iterable[str], files: Collection[str], modules: Collection[str], folders: Iterable[str]
) -> list[str]:
    """The new files that Python may import in place of the standard library's, or of `modules`.

    `folders` are on its path, as the root and the folders of tests are.
    """
    known = {*sys.stdlib_module_names, *_USUAL_MODULES, *modules}
    of_tests = {posixpath.dirname(path) for path in filter(TEST_FILE.fullmatch, files)}
    searched = {"", *folders}
    searched |= {each for each in of_tests if posixpath.join(each, "__init__.py") not in files}

    def is_shadow(path: str) -> bool:
        found = _MODULE.fullmatch(re.sub(r"/__(init|main)__(?=\.)", "", path))
        if not found:
            return False
        # Python prefers a package or an extension to a module of the same name beside it.
        displaced = posixpath.join(found[1] or "", f"{found[2]}.py")
        is_twin = displaced != path and displaced in files
        return is_twin or (found[2] in known and (found[1] or "") in searched)

    return list(filter(is_shadow, added))


def dependencies(path: str, text: str) -> set[str]:
    """The modules that a pyproject.toml or a requirements file asks for, by their likely names."""
    lines: list[object] = [*text.splitlines()] if path.endswith(".txt") else []
    with suppress(InputError, AttributeError, TypeError):
        table = {} if lines else parse_toml(text, path)
        project = table.get("project", {})
        groups = project.get("optional-dependencies", {}) | table.get("dependency-groups", {})
        lines += [*project.get("dependencies", []), *(each for g in groups.values() for each in g)]
        lines += table.get("tool", {}).get("poetry", {}).get("dependencies", {})
    names = (re.match(r"\w[\w-]*", line) for line in lines if isinstance(line, str))
    return {found[0].lower().replace("-", "_") for found in names if found}


def plugins_named_in(text: str) -> Iterator[str]:
    """The ends of the paths of those that `pytest_plugins` or `-p` loads."""
    lists = re.findall(r"pytest_plugins\s*=\s*([\[(][^\])]*|.*)", text)
    names = [*re.findall(r"[\w.]+", " ".join(lists)), *re.findall(r"""-p[\s"',]+([\w.]+)""", text)]
    for name in names:
        yield from (f"/{name.replace('.', '/')}{end}" for end in (".py", "/__init__.py"))


def restore_plugin(base: str | None, work: str | None, has_fixed_tests: bool) -> str | None:
    """The work's imports and new fixtures, with the base's hooks and other statements.

    Where tests are protected, so is what the fixtures that they rely on give them.
    """
    if work is None:
        return base
    try:
        old, new = (_statements(text or "") for text in (base, work))
    except (SyntaxError, ValueError, RecursionError):
        return base
    fixed = {each.defines for each in old if each.defines and has_fixed_tests}

    def steering(statements: list[_Statement]) -> list[_Statement]:
        return [each for each in statements if each.steers or each.defines in fixed]

    if steering(old) == steering(new):
        return work
    kept = [each for each in new if each not in steering(new)]
    imports = [each for each in kept if not each.defines]
    rest = [*steering(old), *(each for each in kept if each.defines)]
    return "\n\n\n".join(each.text for each in [*imports, *rest]) + "\n"


def _statements(source: str) -> list[_Statement]:
    module = ast.parse(source)
    used, found = _names_in(module), []
    for node in module.body:
        name = None
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                name = node.name
                steers = name.startswith("pytest_") or bool(_names_in(node) & _AVOIDS_A_TEST)
            case ast.Import():  # One that nothing uses is there for what importing it does.
                steers = any(
                    (each.asname or each.name.partition(".")[0]) not in used for each in node.names
                )
            case ast.ImportFrom():
                bound = (each.asname or each.name for each in node.names)
                steers = any(each.startswith(("pytest_", "collect_ignore", "*")) for each in bound)
            case (
                ast.Assign(targets=[ast.Name() as target])
                | ast.AnnAssign(target=ast.Name() as target)
            ):
                name = target.id
                is_special = name.startswith(("pytest", "collect_ignore"))
                steers = is_special or bool(_names_in(node) & (_PATCHES | _AVOIDS_A_TEST))
            case _:
                steers = not re.fullmatch(
                    r"""sys\.path\.(insert|append)\(.*|['"].*""", ast.unparse(node)
                )
        found.append(_Statement(ast.unparse(node), steers, name))
    return found


def _names_in(tree: ast.AST) -> set[str]:
    """Of variables, attributes and keyword arguments."""
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.keyword: "arg"}
    return {getattr(node, fields[type(node)]) for node in ast.walk(tree) if type(node) in fields}
