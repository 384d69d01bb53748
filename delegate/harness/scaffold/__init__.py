"""`delegate init`: the files that a repository starts with. None is ever overwritten."""

import os
from typing import NamedTuple

import tomlkit

from delegate.harness.config import FILE, Limits
from delegate.harness.scaffold.folder import Toolset
from delegate.harness.scaffold.survey import survey
from delegate.harness.state.repository import WORKTREES, Repository
from delegate.runtime.files import write_atomically
from delegate.runtime.templates import render

_LONGEST_LIST = 80
"""The characters that a list may take on one line."""


class Scaffolded(NamedTuple):
    created: list[str]
    found: Toolset | None
    """What `delegate.toml` was made from. None if it was there already."""


def scaffold(repository: Repository) -> Scaffolded:
    """Create what is missing."""
    root, found = repository.root, None
    files = {}
    if not os.path.lexists(root / FILE):
        found = survey(repository.git)
        shared = [name for name in ("program", "docs") if (root / name).is_dir()]
        limits = Limits().model_dump(exclude_none=True)
        files[FILE] = render(FILE, found=found, shared=shared, limits=limits, toml=_as_toml)
    files[f"{WORKTREES}/README.md"] = render("worktrees-readme.md")
    if not any((root / "briefs").glob("*")):
        files["briefs/example.md"] = render("example-brief.md")
    created = [path for path in files if not os.path.lexists(root / path)]
    for path in created:
        write_atomically(root / path, files[path])
    repository.exclude_our_folders()
    return Scaffolded(created, found)


def _as_toml(values: list[str]) -> str:
    array = tomlkit.item(values)
    return array.multiline(len(array.as_string()) > _LONGEST_LIST).as_string()
