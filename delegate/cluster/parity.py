"""The first thing that a node runs: it admits a task only if the node is like the driver.

This code, and what it imports of ours, is pickled with the tasks. So it also works on a node whose
copy of delegate is older, or missing. Only plain values go in and out.
"""

import importlib
import pickle
from collections.abc import Iterator, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any, TypedDict

# By name: a whole module would be pickled with all that it imports.
from delegate.runtime.changes import changed_keys
from delegate.runtime.hashing import of_file, package_files

CODE_SUFFIXES = (".py", ".json", ".txt", ".safetensors")
"""Sources, and the data that a package ships."""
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
    profile: tuple[str, Any], start: tuple[str, Any] | None, tasks: bytes
) -> Iterator[str | bytes | tuple[str, str]]:
    """Yields the node's id, and then a pickled result, or that id with the cause of a refusal.

    `profile` and `start` are each a name and a reference, so that a process fetches them once.
    """
    import ray

    node = ray.get_runtime_context().get_node_id()
    yield node
    name, reference = profile
    if name not in _refusals:
        _refusals[name] = refusal(ray.get(reference))
    if cause := _refusals[name]:
        yield node, cause
    elif start is None:
        yield b""
    else:
        from delegate.cluster.bundles import perform

        yield perform(node, start[0], lambda: ray.get(start[1]), tasks)


def refusal(profile: DriverProfile) -> str | None:
    """How this machine differs from the driver."""
    try:
        for package, expected in profile["code"].items():
            if package not in _code:
                _code[package] = code_of(package)
            if not _code[package]:
                return f"the package `{package}` is not installed there."
            if found := differences(expected, _code[package]):
                return f"its code differs: {found}."
        found = differences(profile["facts"], pickle.loads(profile["find_facts"])(), width=200)
    except Exception as error:
        return str(error) or repr(error)
    return f"{found}." if found else None


def code_of(package: str) -> dict[str, str]:
    """A hash of each file of the package that this process would import."""
    code = {}
    for name, path in package_files(package).items():
        if name.endswith(CODE_SUFFIXES):
            code[name] = of_file(path)
        elif name.endswith(tuple(EXTENSION_SUFFIXES)):
            # Two builds of one source differ in their bytes, so a build may name its source.
            module = name.partition(".")[0].replace("/", ".")
            built_from = getattr(importlib.import_module(module), "SOURCES", None)
            code[f"the build of {module}"] = built_from or of_file(path)
    return code


def differences(here: Mapping[str, str], there: Mapping[str, str], width: int = 8) -> str | None:
    changed = sorted(changed_keys(here, there))
    named = [
        f"{key} is {there.get(key, 'missing')[:width]} there and "
        f"{here.get(key, 'missing')[:width]} here"
        for key in changed[:MOST_NAMED]
    ]
    if len(changed) > MOST_NAMED:
        named.append(f"{len(changed) - MOST_NAMED:,} more differ")
    return "; ".join(named) or None
