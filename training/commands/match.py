"""`delegate match`."""

from pathlib import Path
from typing import Annotated

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.runtime.output import JsonFlag, note, show, show_json
from delegate.runtime.settings import with_flags
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import SideSettings, enter
from training.arena.play.unused_settings import refuse_unused_settings
from training.arena.results.match_result import MatchResult
from training.arena.results.rating import Rating
from training.arena.results.text import facts, match_text
from training.players import FORMS

PgnFlag = Annotated[
    Path | None,
    typer.Option(help="Where the games go, and are continued from. By default under games/."),
]


@with_flags
def match(
    player_a: Annotated[str, typer.Argument(metavar="A", help=f"A PLAYER: {FORMS}.")],
    player_b: Annotated[str, typer.Argument(metavar="B", help="Its opponent.")],
    settings: MatchSettings,
    both: SideSettings,
    a: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A search setting for A alone, like sims=400."),
    ] = None,
    b: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A search setting for B alone.")
    ] = None,
    pgn: PgnFlag = None,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Play pairs of games with colours swapped, and give A's lead over B in Elo."""
    sides = both.overridden(a or [], "--a"), both.overridden(b or [], "--b")
    first = enter(player_a, sides[0], settings.stockfish)
    second = enter(player_b, sides[1], settings.stockfish)
    refuse_unused_settings([(player_a, sides[0]), (player_b, sides[1])], both, [first, second])
    result, path = play_match(first, second, settings, pgn, cluster=cluster)
    report(result, path, None if json else match_text(result, path))


def report(result: MatchResult | Rating, pgn: Path, text: str | None) -> None:
    """Print `text`, or else JSON. Games that were all forfeited are a failure."""
    if text is None:
        show_json({**facts(result), "pgn": str(pgn)})
        for warning in result.warnings:
            note(f"warning: {warning}")
    else:
        show(text)
    if not result.counted_pairs:
        raise typer.Exit(1)
