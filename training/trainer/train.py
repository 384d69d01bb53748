"""The training stage: start a run or resume it, and see it to its end."""

from contextlib import ExitStack, nullcontext

from pydantic import BaseModel

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from delegate.runtime.store import Store
from training.networks.checkpoint import Checkpoint
from training.networks.devices import explaining_failures
from training.trainer.decisions import share_spent
from training.trainer.loop import Loop
from training.trainer.process import deferred_signals, stop, tuned_torch
from training.trainer.provenance import Copies, Datasets, RunInputs
from training.trainer.ranks import ALONE, Ranks
from training.trainer.run import Spared, TrainingRun, open_run
from training.trainer.settings import TrainSettings
from training.trainer.state import Ending, Epoch, State

OpenedRun = tuple[RunInputs, Copies, Checkpoint, State]
"""What the leader found in the store, which the other ranks may not even be able to reach."""


class Trained(BaseModel):
    run: str
    network: str
    checkpoint: str
    digest: str
    """The hash of the final weights."""
    ended_by: Ending
    last_epoch: Epoch
    validation_withheld: str | None
    """Why the `val_` figures are None, where no game could be held out."""


def train(
    data: str, out: str, settings: TrainSettings, ranks: Ranks = ALONE, spared: Spared | None = None
) -> Trained:
    """With several `ranks`, each calls this alike, and the leader's result is the one to use."""
    device = ranks.device(settings.device)
    datasets, store = Datasets.at(data, settings.validation), Store(out)
    signals: list[int] = []
    with ExitStack() as stack:

        def begin() -> OpenedRun:
            stack.enter_context(store.locked())
            run = open_run(
                store, datasets, settings, gpus=0 if device.type == "cpu" else ranks.count
            )
            if run.holdout.withheld:
                note(run.holdout.withheld)
            if run.state.ending is None:
                run.prepare()
            return run.provenance, run.copies, run.latest, run.state

        run = TrainingRun(store, settings, *ranks.by_leader(begin), spared)
        if not ranks.leads:
            # The leader may have found more shards than there were a moment before.
            datasets = Datasets.at(data, settings.validation)
        pins = run.provenance.data, run.provenance.validation
        datasets = datasets.as_pinned(*pins, run.copies)
        if datasets.differences(*pins):
            raise InputError(f"{data} is another dataset for rank {ranks.rank} than for rank 0.")
        recipe, state = run.recipe, run.state
        if state.ending is None:
            done = 100 * share_spent(recipe, run.latest.epoch or 0, state.seconds)
            shown = progress(f"Training {recipe.network} (%)", 100, done)
            with (
                tuned_torch(settings.threads or run.latest.architecture.threads),
                explaining_failures("Start a run with a lower --batch-size or a smaller network"),
                deferred_signals() as signals,
                shown if ranks.leads else nullcontext(_show_nothing) as report,
            ):
                Loop(run, datasets, ranks, signals, report).finish()
        ranks.by_leader(run.finish)
    # A signal that came as the run ended must still stop the study or self-play around it.
    if signals and ranks.leads:
        stop(signals, run.latest.source)
    assert state.ending is not None
    return Trained(
        run=out,
        network=recipe.network,
        checkpoint=run.latest.source,
        digest=run.latest.digest,
        ended_by=state.ending,
        last_epoch=state.history[-1],
        validation_withheld=run.holdout.withheld,
    )


def _show_nothing(done: float, detail: str = "") -> None:
    """The leader shows the progress of all."""
