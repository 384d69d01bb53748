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


def offered_commands() -> dict[str, Command]:
    """Those of the installed packages, by name."""
    from importlib.metadata import entry_points

    tables = [entry.load() for entry in entry_points(group="delegate.commands")]
    return {command.name: command for table in tables for command in table}


def named(target: str) -> Any:
    """What `module:attribute` names."""
    module, attribute = target.split(":")
    return getattr(importlib.import_module(module), attribute)
