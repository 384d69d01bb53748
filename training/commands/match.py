"""`delegate match`."""

from pathlib import Path
from typing import Annotated

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.output import JsonFlag, note, show, show_json
from delegate.runtime.settings import with_flags
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import enter_both
from training.arena.play.side import SideSettings
from training.arena.play.unused_settings import one_sided_limits, refuse_unused_settings
from training.arena.results.match_result import MatchResult
from training.arena.results.pgn import PairedGames, read
from training.arena.results.rating import Rating
from training.arena.results.text import facts, match_text
from training.players import FORMS

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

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
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw Elo and any LLR over the games, into this .png, .svg or .pdf."),
    ] = None,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Play pairs of games with colours swapped, and give A's lead over B in Elo."""
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot: end {plot} in one of {', '.join(PLOT_SUFFIXES)}.")
    sides = [
        (player_a, both.overridden(a or [], "--a")),
        (player_b, both.overridden(b or [], "--b")),
    ]
    first, second = enter_both(sides, settings.stockfish)
    refuse_unused_settings(sides, both, [first, second])
    for sentence in one_sided_limits(sides, both):
        note(sentence)
    result, path = play_match(first, second, settings, pgn, cluster=cluster)
    report(result, path, None if json else match_text(result, path))
    if plot:
        _save_plot(path, plot)


def _save_plot(pgn: Path, plot: Path) -> None:
    from training.arena.results.match_plot import draw  # matplotlib is slow to load.

    image = draw(PairedGames(read(pgn)).pairs, plot.suffix[1:].lower())
    try:
        write_atomically(plot, image)
    except OSError as error:
        raise InputError(f"{plot} cannot be written: {error.strerror}. Name another.") from error
    note(f"The plot is in {plot}.")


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
