"""`delegate autoeval`."""

from typing import Annotated, Any

import typer
from pydantic import TypeAdapter

from delegate.runtime.errors import DelegateError
from delegate.runtime.output import JsonFlag, show, show_json, table
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.settings import with_flags
from training.arena.autoeval import worker as stage
from training.arena.autoeval.ledger import CheckpointRating
from training.arena.autoeval.plan import AutoevalSettings
from training.arena.play.side import SideSettings
from training.arena.rate import RateSettings
from training.arena.results.text import facts, figure, with_warnings


@with_flags
def autoeval(
    run: Annotated[str, typer.Argument(help="A run, or a folder of .pt checkpoints.")],
    settings: AutoevalSettings,
    rating: RateSettings,
    side: SideSettings,
    json: JsonFlag = False,
) -> None:
    """Rate every checkpoint of a run. Start it several times to share the work."""
    save_on_sigterm()
    evaluation = stage.autoeval(run, side, rating, settings)
    if json:
        show_json(_facts(evaluation))
    else:
        show(_text(evaluation))
    if evaluation.unrated:
        raise DelegateError(
            f"No result for {', '.join(evaluation.unrated)}. Fix the cause given above, and run "
            "the command again."
        )


def _facts(evaluation: stage.Evaluation) -> dict[str, Any]:
    def shown(result: CheckpointRating) -> dict[str, Any]:
        return result.model_dump() | {"rating": facts(result.rating)}

    everything: dict[str, Any] = TypeAdapter(stage.Evaluation).dump_python(evaluation, mode="json")
    return everything | {
        "checkpoints": [shown(result) for result in evaluation.checkpoints],
        "deep": [shown(result) for result in evaluation.deep],
        "best": evaluation.best and shown(evaluation.best),
    }


def _text(evaluation: stage.Evaluation) -> str:
    deep = {result.checkpoint: figure(result.rating) for result in evaluation.deep}
    rows = [
        [
            result.checkpoint,
            "" if result.positions is None else f"{result.positions:,}",
            figure(result.rating),
            deep.get(result.checkpoint, ""),
        ]
        for result in evaluation.checkpoints
    ]
    lines = [
        table([["Checkpoint", "Positions", "Rating (95%)", "With deeper search"], *rows]),
        f"\nScale: {evaluation.scale}",
    ]
    if best := evaluation.best:
        lines.append(f"Best: {best.checkpoint}, {figure(best.rating)} on fresh games")
    if evaluation.plot:
        lines.append(f"Plot: {evaluation.plot}")
    warnings = [
        *(f"{r.checkpoint}: {text}" for r in evaluation.checkpoints for text in r.rating.warnings),
        *(f"an attempt at {f.stage}/{f.checkpoint} failed: {f.error}" for f in evaluation.failures),
    ]
    return with_warnings("\n".join(lines), list(dict.fromkeys(warnings)))
