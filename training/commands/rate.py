"""`delegate rate`."""

from dataclasses import asdict
from typing import Annotated

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.runtime.errors import InputError
from delegate.runtime.output import JsonFlag, note, show, show_json, table
from delegate.runtime.settings import with_flags
from training.arena import rate as stage
from training.arena.ladder import Ladder
from training.arena.play.entrants import enter, stockfish_at
from training.arena.play.handicap import depth_for
from training.arena.play.side import SideSettings
from training.arena.play.unused_settings import refuse_unused_settings
from training.arena.puzzles import PuzzleScore, PuzzleSettings, solve
from training.arena.results.rungs import nodes_of, uci_elo_of
from training.arena.results.text import rating_text
from training.commands.match import PgnFlag, report
from training.players import FORMS


@with_flags
def rate(
    settings: stage.RateSettings,
    side: SideSettings,
    suite: PuzzleSettings,
    player: Annotated[str | None, typer.Argument(help=f"A PLAYER: {FORMS}.")] = None,
    pgn: PgnFlag = None,
    ladder: Annotated[
        bool,
        typer.Option(
            "--ladder",
            help="Show the ladder instead. With --rung, first measure it as far as that rung; "
            "with --games too, until each link on the way has so many games.",
        ),
    ] = False,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Rate a player on the scale where Stockfish at UCI_Elo 1800 and depth 8 is 1800."""
    if ladder == (player is not None):
        raise InputError(f"Name a PLAYER ({FORMS}), or give --ladder without one.")
    if suite.puzzles and cluster is not None:
        raise InputError("Puzzles are solved on this machine. Leave out --cluster.")
    if side.tc and (suite.puzzles or ladder):
        raise InputError("--tc is for a player's games. Leave it out, or give puzzles --movetime.")
    if player is None:
        _show_ladder(settings, cluster, json)
        return
    entrant = enter(player, side, settings.stockfish)
    refuse_unused_settings([(player, side)], side, [entrant])
    if suite.puzzles:
        _show_puzzles(solve(entrant, suite.puzzles, suite.max_puzzles, settings.threads), json)
        return
    if entrant.time_limit:
        note(f"--{side.limit} limits only {player}. Its opponents search a fixed amount.")
    rating, path = stage.rate(entrant, settings, pgn, cluster)
    report(rating, path, None if json else rating_text(rating, path))


def _show_ladder(settings: stage.RateSettings, cluster: str | None, json: bool) -> None:
    ladder = Ladder(stockfish_at(settings.stockfish), settings.threads, cluster)
    if settings.rung is not None:
        ladder.chain(settings.rung, settings.games and settings.games // 2)
    measured = ladder.measurements()
    rungs = [
        {
            "uci_elo": uci_elo_of(rung),
            "depth": depth_for(ladder.stockfish, rung) if isinstance(rung, int) else None,
            "nodes": nodes_of(rung),
            "place": anchor.place,
            "error": anchor.error,
            "games": round(2 * sum(measured.links.get(rung, []))),
        }
        for rung, anchor in ladder.anchors().items()
    ]
    if json:
        show_json({**measured.model_dump(), "rungs": rungs})
        return
    heading = ["UCI_Elo", "Depth", "Nodes", "Stands at", "Error (95%)", "Games"]
    rows = [["" if value is None else f"{value:.0f}" for value in rung.values()] for rung in rungs]
    show(f"{measured.stockfish}\n{table([heading, *rows])}")


def _show_puzzles(score: PuzzleScore, json: bool) -> None:
    if json:
        show_json(asdict(score))
        return
    low, high = score.interval
    show(
        f"{score.player.name} solved {score.solved:,} of {score.puzzles:,} puzzles: "
        f"{score.share:.1%} [{low:.1%}, {high:.1%}]"
    )
