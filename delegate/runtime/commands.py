"""How a package offers commands: a table of these, under the `delegate.commands` entry point."""

from typing import NamedTuple


class Command(NamedTuple):
    """A command, described without importing it, so that `--help` stays quick."""

    name: str
    target: str
    """`module:attribute`, naming a function, or a `typer.Typer` for a group of commands."""
    summary: str
    panel: str
    """The heading under which `--help` lists it."""
