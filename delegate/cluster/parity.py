"""The first thing that a node runs: it admits a task only if the node is like the driver.

This module travels with the tasks and imports nothing of ours beforehand, so it also works on a
node whose copy of this package is older, or missing. Only plain values go in and out.
"""

import hashlib
import importlib
import os
import pickle
from collections.abc import Iterator, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict

CODE_SUFFIXES = (".py", ".json", ".txt", ".safetensors")
"""Sources, and the data that a package ships."""
NOT_CODE = ("__pycache__", "target")
MOST_NAMED = 3

_refusals: dict[str, str | None] = {}
_code: dict[str, dict[str, str]] = {}


class DriverProfile(TypedDict):
    code: dict[str, dict[str, str]]
    """By package."""
    facts: dict[str, str]
    find_facts: bytes
    """A pickled function, which is loaded only once the code is known to be the same."""


def admit(
    terms: tuple[str, Any], start: tuple[str, Any] | None, tasks: bytes
) -> Iterator[str | bytes | tuple[str, str]]:
    """Yields the node's id, and then a pickled outcome, or that id with the cause of a refusal.

    `terms` and `start` are each a name and a reference, so that a process fetches them once.
    """
    import ray

    node = ray.get_runtime_context().get_node_id()
    yield node
    name, reference = terms
    if name not in _refusals:
        _refusals[name] = refusal(ray.get(reference))
    if cause := _refusals[name]:
        yield node, cause
    elif start is None:
        yield b""
    else:
        from delegate.cluster.bundles import perform

        yield perform(node, start[0], lambda: ray.get(start[1]), tasks)


def refusal(terms: DriverProfile) -> str | None:
    """How this machine differs from the one that wrote the terms."""
    try:
        for package, expected in terms["code"].items():
            if package not in _code:
                _code[package] = code_of(package)
            if not _code[package]:
                return f"the package `{package}` is not installed there."
            if changes := differences(expected, _code[package]):
                return f"its code differs: {changes}."
        changes = differences(terms["facts"], pickle.loads(terms["find_facts"])(), width=200)
    except Exception as error:
        return str(error) or repr(error)
    return changes and f"{changes}."


def code_of(package: str) -> dict[str, str]:
    """A hash of each file of the package that this process would import."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return {}
    origin = Path(spec.origin)
    if not spec.submodule_search_locations:
        return {origin.name: _digest(origin)}
    code = {}
    for folder, inner, files in os.walk(origin.parent):
        inner[:] = [name for name in inner if name not in NOT_CODE and name[0] != "."]
        for path in (Path(folder, name) for name in files if name[0] != "."):
            name = path.relative_to(origin.parents[1]).as_posix()
            if name.endswith(CODE_SUFFIXES):
                code[name] = _digest(path)
            elif name.endswith(tuple(EXTENSION_SUFFIXES)):
                # Two builds of one source differ in their bytes, so a build may name its source.
                module = name.partition(".")[0].replace("/", ".")
                built_from = getattr(importlib.import_module(module), "SOURCES", None)
                code[f"the build of {module}"] = built_from or _digest(path)
    return code


def differences(here: Mapping[str, str], there: Mapping[str, str], width: int = 8) -> str | None:
    changed = sorted(key for key in {*here, *there} if here.get(key) != there.get(key))
    named = [
        f"{key} is {there.get(key, 'missing')[:width]} there and "
        f"{here.get(key, 'missing')[:width]} here"
        for key in changed[:MOST_NAMED]
    ]
    more = [f"{len(changed) - MOST_NAMED:,} more differ"] * (len(changed) > MOST_NAMED)
    return "; ".join(named + more) or None


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
