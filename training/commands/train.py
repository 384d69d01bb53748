"""`delegate train`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from delegate.runtime.output import JsonFlag, duration, show, show_json, table
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.settings import with_flags
from training.trainer.settings import TrainSettings

if TYPE_CHECKING:
    from training.trainer.train import Trained


@with_flags
def train(
    data: Annotated[str, typer.Argument(help="A dataset's folder or s3:// URL.")],
    out: Annotated[str, typer.Option(help="The run's folder or s3:// URL.")],
    settings: TrainSettings,
    json: JsonFlag = False,
) -> None:
    """Train a network on a dataset. Running the same command again resumes the run."""
    settings.require_effective()
    # Before the first step there is nothing to save, but there may be a lock to give back.
    save_on_sigterm()
    from training.arena.autoeval.ledger import held
    from training.trainer import train as stage
    from training.trainer.ranks import DismissedError, launched

    # The others leave quietly, or torchrun would end the leader before it has said why.
    with suppress(DismissedError), launched(settings.device) as ranks:
        trained = stage.train(data, out, settings, ranks, spared=held)
        if ranks.leads:
            _print(trained, settings, json)


def _print(trained: "Trained", settings: TrainSettings, json: bool) -> None:
    if json:
        show_json(trained.model_dump())
        return
    last = trained.last_epoch
    rows = [
        ["", "Loss", "Policy", "Value", "Top-1", f"Top-{settings.top_k}"],
        _row(
            "Training", last.loss, last.policy_loss, last.value_loss, last.top1_acc, last.topk_acc
        ),
        _row(
            "Validation",
            last.val_loss,
            last.val_policy_loss,
            last.val_value_loss,
            last.val_top1_acc,
            last.val_topk_acc,
        ),
    ]
    show(
        f"{trained.network}: {last.positions:,} positions in {duration(last.elapsed_s)}, "
        f"ending in epoch {last.epoch}.\n{table(rows)}\n{trained.checkpoint}"
    )


def _row(title: str, *figures: float | None) -> list[str]:
    return [title, *("-" if figure is None else f"{figure:.4f}" for figure in figures)]
