"""`delegate selfplay`."""

from typing import Annotated

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.runtime.output import JsonFlag, show, show_json
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.settings import with_flags
from training.arena.results.text import facts
from training.selfplay import loop
from training.selfplay.settings import SelfplaySettings
from training.selfplay.text import history_text


@with_flags
def selfplay(
    start: Annotated[str, typer.Argument(help="The first champion: a checkpoint or a run.")],
    out: Annotated[str, typer.Option(help="The folder or s3:// URL of the games and champions.")],
    settings: SelfplaySettings,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Improve a network by playing it against itself. Running the same command again resumes."""
    save_on_sigterm()
    outcome = loop.selfplay(start, out, settings, cluster)
    if json:
        rounds = [each.model_dump() | {"gate": facts(each.gate)} for each in outcome.rounds]
        ratings = [each.model_dump() | {"rating": facts(each.rating)} for each in outcome.ratings]
        show_json(outcome.model_dump() | {"rounds": rounds, "ratings": ratings})
        return
    show(
        f"{history_text(outcome.rounds, outcome.ratings)}\n"
        f"The champion is {outcome.checkpoint}. As a PLAYER, {out} stands for it."
    )
