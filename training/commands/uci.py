"""`delegate uci`."""

import sys
from typing import Annotated

import typer

from delegate.runtime.errors import SetupError
from delegate.runtime.output import show
from delegate.runtime.settings import with_flags
from engine.uci.inbox import Inbox
from engine.uci.options import UciSettings
from engine.uci.session import Loaded, UciSession
from training.players import PlayerSettings, for_one_game, resolve_own


@with_flags
def uci(
    settings: PlayerSettings,
    protocol: UciSettings,
    player: Annotated[
        str, typer.Argument(help="A checkpoint, a run's folder, default or material.")
    ] = "default",
) -> None:
    """Run a player as a UCI engine, for a GUI, fastchess or lichess-bot.

    The flags set the defaults of its options. --sims and --movetime limit a bare `go`.
    """
    if not sys.stdin:
        raise SetupError("Standard input is closed. A UCI engine reads its commands from it.")

    def load(text: str) -> Loaded:
        own = resolve_own(text, for_one_game(settings))
        return Loaded(text, f"delegate {own.network}", own.evaluator, own.settings)

    UciSession(load(player), load, protocol, Inbox(sys.stdin.fileno()), show).serve()
