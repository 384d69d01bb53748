"""`delegate uci`."""

import sys
from typing import Annotated

import typer

from delegate.runtime.errors import SetupError
from delegate.runtime.output import show
from delegate.runtime.settings import with_flags
from engine.uci.inbox import Inbox
from engine.uci.options import UciSettings
from engine.uci.session import UciSession
from training.players import PlayerSettings, for_one_game, resolve_own


@with_flags
def uci(
    player: Annotated[
        str, typer.Argument(help="A checkpoint, a run's folder, default or material.")
    ],
    settings: PlayerSettings,
    protocol: UciSettings,
) -> None:
    """Run a player as a UCI engine, for a GUI, fastchess or lichess-bot.

    The flags set the defaults of its options. --sims and --movetime limit a bare `go`.
    """
    if not sys.stdin:
        raise SetupError("Standard input is closed. A UCI engine reads its commands from it.")
    own = resolve_own(player, for_one_game(settings))
    inbox = Inbox(sys.stdin.fileno())
    UciSession(
        f"delegate {own.network}", own.evaluator, own.settings, protocol, inbox, show
    ).serve()
