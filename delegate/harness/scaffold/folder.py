"""A folder that may hold a project, and what is learnt from it."""

import json
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from delegate.runtime.errors import InputError
from delegate.runtime.files import read_text

MAX_MANIFEST_BYTES = 2_000_000


@dataclass(frozen=True)
class Toolset:
    """How a project is set up and checked, in the terms of `delegate.toml`."""

    kinds: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What its owner should know."""

    @classmethod
    def joined(cls, parts: Collection["Toolset"]) -> "Toolset":
        def all_of(name: str) -> list[str]:
            return list(dict.fromkeys(each for part in parts for each in getattr(part, name)))

        return cls(**{each.name: all_of(each.name) for each in fields(cls)})

    def inside(self, folder: str) -> "Toolset":
        """The same for a project in that folder of the repository."""
        enter = f"cd {shlex.quote(f'./{folder}')} && "
        return replace(
            self,
            kinds=[f"{kind} in {folder}" for kind in self.kinds],
            setup=[enter + line for line in self.setup],
            checks=[enter + line for line in self.checks],
            protected=[f"{folder}/{path}" for path in self.protected],
        )


@dataclass(frozen=True)
class ProjectFolder:
    path: Path
    files: Collection[str]
    """All below it that git does not ignore."""
    tracked: Collection[str]
    """Those that a clean checkout is sure to have."""

    def below(self, name: str) -> "ProjectFolder":
        def inner(paths: Iterable[str]) -> set[str]:
            return {each.removeprefix(f"{name}/") for each in paths if each.startswith(f"{name}/")}

        return ProjectFolder(self.path / name, inner(self.files), inner(self.tracked))

    def anywhere(self, *patterns: str) -> list[str]:
        """The files that match, where `*` crosses folders."""
        return sorted(path for path in self.files if any(fnmatchcase(path, p) for p in patterns))

    def at_top(self, *patterns: str) -> list[str]:
        return [path for path in self.anywhere(*patterns) if "/" not in path]

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        return read_text(self.path / name, MAX_MANIFEST_BYTES) if name in self.files else ""

    def toml(self, name: str) -> Any:
        return self._parsed(name, tomllib.loads)

    def json(self, name: str) -> Any:
        return self._parsed(name, json.loads)

    def _parsed(self, name: str, parse: Callable[[str], Any]) -> Any:
        text = self.text(name)
        try:
            return parse(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{self.path / name} cannot be read: {error}. Correct it, and run `delegate init` "
                "again."
            ) from error


def table_at(document: Any, dotted: str) -> dict[str, Any]:
    """The table under a key such as `tool.uv`, or an empty one."""
    for key in dotted.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
