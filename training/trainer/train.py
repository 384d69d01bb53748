"""The training stage: start a run or resume it, and see it to its end."""

from pydantic import BaseModel

from delegate.runtime.progress import progress
from delegate.runtime.store import Store
from training.data.dataset import Dataset
from training.networks.modules import require_device
from training.trainer.decisions import share_spent
from training.trainer.loop import Loop
from training.trainer.process import deferred_signals, tuned_torch
from training.trainer.run import open_run
from training.trainer.settings import TrainSettings
from training.trainer.state import Ending, Epoch


class Trained(BaseModel):
    run: str
    network: str
    checkpoint: str
    digest: str
    """The hash of the final weights."""
    ended_by: Ending
    last_epoch: Epoch


def train(data: str, out: str, settings: TrainSettings) -> Trained:
    device = require_device(settings.device)
    dataset, store = Dataset(data), Store(out)
    with store.locked():
        run = open_run(store, dataset, settings)
        recipe, state = run.recipe, run.state
        if state.ending is None:
            run.prepare()
            # A sparse step is too short to share out, and the decoder wants a core.
            sparse = run.latest.architecture.family == "sparse"
            done = 100 * share_spent(recipe, run.latest.epoch or 0, state.seconds)
            with (
                tuned_torch(settings.threads or (1 if sparse else None)),
                deferred_signals() as signals,
                progress(f"Training {recipe.network} (%)", 100, done) as report,
            ):
                Loop(run, dataset, device, signals, report).finish()
        run.finish()
    assert state.ending is not None
    return Trained(
        run=out,
        network=recipe.network,
        checkpoint=run.latest.source,
        digest=run.latest.digest,
        ended_by=state.ending,
        last_epoch=state.history[-1],
    )
