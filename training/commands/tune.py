"""`delegate tune`."""

from typing import Annotated

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.runtime.output import JsonFlag, show, show_json, table
from delegate.runtime.settings import with_flags
from training.arena import tune as stage
from training.arena.play.entrants import own_entrant
from training.arena.play.side import SideSettings
from training.arena.play.unused_settings import refuse_unused_settings
from training.arena.results.text import facts, match_text
from training.players import resolve_own


@with_flags
def tune(
    player: Annotated[
        str, typer.Argument(help="A checkpoint, a run's folder, default or material.")
    ],
    settings: stage.TuneSettings,
    side: SideSettings,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Tune the search's constants by playing, and test the result on fresh games.

    The search flags give the values to start from.
    """
    own = resolve_own(player, side.searching)
    refuse_unused_settings([(player, side)], side, [own_entrant(own, side)])
    found = stage.tune(own, side, settings, cluster)
    if json:
        match = {**facts(found.confirmation), "pgn": str(found.pgn)}
        values = {"start": found.start, "tuned": found.tuned}
        show_json({**values, "confirmed": found.confirmed, "confirmation": match})
        return
    rows = [[name, f"{found.start[name]:g}", f"{value:g}"] for name, value in found.tuned.items()]
    show(table([["Constant", "Start (B)", "Tuned (A)"], *rows]))
    show(f"\n{match_text(found.confirmation, found.pgn)}\n")
    if found.confirmed:
        show(f"The tuned constants are stronger. To use them: {stage.as_flags(found.tuned)}")
    elif found.confirmation.interval[1] < 0:
        show("The tuned constants are weaker. Keep those of the start, and try smaller steps.")
    else:
        show("No gain is proven. Keep the constants of the start, or raise --confirm-pairs.")
