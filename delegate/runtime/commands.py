"""How a package offers commands: a table of these, under the `delegate.commands` entry point."""

import importlib
import sys
from typing import Any, NamedTuple

DELEGATE = (sys.executable, "-P", "-m", "delegate")
"""Starts this installation. With -P, a folder named `delegate` is not taken for the package."""


class Command(NamedTuple):
    """A command, described without importing it, so that `--help` stays quick."""

    name: str
    target: str
    """`module:attribute`, naming a function, or a `typer.Typer` for a group of commands."""
    summary: str
    panel: str
    """The heading under which `--help` lists it."""
    ready: str | None = None
    """Names a function that is called before the target is imported, and may refuse."""


def named(target: str) -> Any:
    """What `module:attribute` names."""
    module, attribute = target.split(":")
    return getattr(importlib.import_module(module), attribute)
