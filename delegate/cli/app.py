"""The `delegate` command. A subcommand's module is imported only when it runs."""

import functools
import gc
import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from delegate.runtime import chess
from delegate.runtime.commands import Command, named, offered_commands
from delegate.runtime.errors import DelegateError, SetupError
from delegate.runtime.output import note, show

EXIT_INTERRUPTED = 130

DELEGATING = [
    Command(name, f"delegate.cli.{module}:{name}", summary, "Delegating")
    for name, module, summary in [
        ("init", "setup", "Prepare this repository for briefs."),
        ("run", "run", "Hand briefs to agents, check their work and land it."),
        ("campaign", "campaign", "Have agents improve a metric, or test a theory, all night."),
        ("ls", "reports", "List the runs."),
        ("show", "reports", "Show a run, its summary and the next step."),
        ("logs", "reports", "Print what the agent and the harness did."),
        ("diff", "diff", "Print a run's changes as a patch."),
        ("say", "runs", "Send an agent a message, or follow up its landed work."),
        ("attach", "runs", "Open a run's conversation in opencode."),
        ("stop", "runs", "Stop a run, keeping its work."),
        ("land", "runs", "Check and land a run's work, without its agent."),
        ("discard", "runs", "Discard a run, keeping a backup."),
        ("clean", "clean", "Show disk use, and delete what nothing needs."),
        ("watch", "watch", "Follow every run, theory and study on a dashboard."),
        ("doctor", "setup", "Check that this machine and repository can run briefs."),
    ]
]
RESEARCH = [
    Command(name, f"delegate.cli.{target}", summary, "Research")
    for name, target, summary in [
        ("status", "status:status", "Show what the evidence says of each theory."),
        ("next", "status:draft_next", "Draft a brief for a theory's open prediction."),
        ("study", "study:app", "Make, check, register, run, report and audit studies."),
    ]
]
OWN = DELEGATING + RESEARCH


@functools.cache
def _commands() -> dict[str, Command]:
    return {command.name: command for command in OWN} | offered_commands()


def _load(command: Command) -> Any:
    if command.ready:
        named(command.ready)()
    # What a command imports lives as long as it does, so collecting it only costs time.
    gc.disable()
    target = named(command.target)
    gc.freeze()
    gc.enable()
    if isinstance(target, typer.Typer):
        return typer.main.get_group(target)
    single = typer.Typer(add_completion=False)
    single.command(command.name)(target)
    return typer.main.get_command(single)


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_commands())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Enough of a command to list it in the help."""
        command = _commands()[cmd_name]
        return TyperCommand(cmd_name, help=command.summary, rich_help_panel=command.panel)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        command = {own.name: own for own in OWN}.get(name) or _commands().get(name)
        if command is None and name in chess.COMMANDS:
            raise SetupError(f"`delegate {name}` {chess.NOT_INSTALLED}")
        if command is None:
            from delegate.runtime.settings import nearest

            guess = nearest(name, _commands())
            ctx.fail(f"No such command {name!r}." + (f" Did you mean {guess!r}?" if guess else ""))
        return name, _load(command), args[1:]  # type: ignore[arg-type]


app = typer.Typer(
    cls=_LazyGroup, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"delegate {version('delegate')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hand research to coding agents, and believe only what is checked."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As standard error does already.
    try:
        app(prog_name="delegate")
    except DelegateError as error:
        note(f"error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:
        # The reader left, as `head` does. Keep the flush at exit from failing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        is_gone = isinstance(error, FileNotFoundError) and error.filename is None
        note(f"error: {'the current folder is gone. Change to another.' if is_gone else error}")
        sys.exit(SetupError.exit_code)
