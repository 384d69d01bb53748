"""Which code a stage runs, as a hash. Work is continued or reused only by the code that made it."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from engine._native import SOURCES

ROOT = Path(__file__).parents[1]

_APART = ("delegate", "engine._native")
"""`delegate` does not compute results, and the engine's build is hashed by its sources."""


def of_labelling() -> str:
    return _digest(("training.data.label",), ("training.cluster",))


def of_importing() -> str:
    return _digest(("training.data.importing",))


def of_training() -> str:
    # The trainer also checks that the engine can play its network, which changes no weight.
    playing = ("inference", "cpu", "cuda", "families.resnet.graph", "families.resnet.int8")
    without = tuple(f"training.networks.{module}" for module in playing)
    return _digest(("training.trainer.train",), without)


def of_selfplay() -> str:
    return _digest(("training.selfplay.loop",))


def of_refereeing() -> str:
    """All that a game between two outside engines depends on."""
    return _digest(("training.arena.rate",), ("training.networks",))


def of_playing() -> str:
    """All that a game of one of our own players depends on."""
    roots = ("training.arena.rate", "training.commands.uci")
    return _digest(roots, libraries=("onnxruntime",))


@functools.cache
def _digest(
    roots: tuple[str, ...], without: tuple[str, ...] = (), libraries: tuple[str, ...] = ()
) -> str:
    digest = hashlib.sha256(" ".join([SOURCES, *map(version, libraries)]).encode())
    for file in files_of(roots, without):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:12]


def files_of(roots: tuple[str, ...], without: tuple[str, ...] = ()) -> list[Path]:
    """The files of these modules, and of all that they import from the project, however late."""
    skipped = tuple(f"{package}." for package in (*_APART, *without))
    found: dict[str, Path] = {}
    waiting = list(roots)
    while waiting:
        module = waiting.pop()
        if module in found or f"{module}.".startswith(skipped) or not (file := _file_of(module)):
            continue
        found[module] = file
        waiting += [module.rpartition(".")[0], *_imports(file)]
    return sorted(found.values())


@functools.cache
def _file_of(module: str) -> Path | None:
    # Where the project is installed, its neighbours are other people's libraries.
    if not module.startswith(("training", "engine")) and not (ROOT / "pyproject.toml").exists():
        return None
    place = ROOT.joinpath(*module.split("."))
    files = (place / "__init__.py", place.with_name(f"{place.name}.py"))
    return next((file for file in files if module and file.is_file()), None)


@functools.cache
def _imports(file: Path) -> list[str]:
    """Every name that may be a module: `from a import b` gives `a` and `a.b`."""
    package, names = file.relative_to(ROOT).parts[:-1], []
    for node in _statements(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else ()
            source = ".".join(filter(None, [*parents, node.module]))
            names += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return names


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)
