"""The training stage: start a run or resume it, and see it to its end."""

from dataclasses import replace

from pydantic import BaseModel

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from delegate.runtime.store import Store
from training.data.dataset import Dataset
from training.networks.checkpoint import Checkpoint
from training.networks.modules import require_device
from training.networks.runs import FINISHED, RUN, checkpoint_key, open_checkpoint
from training.networks.untrained import untrained
from training.trainer import run
from training.trainer.decisions import share_spent
from training.trainer.learner import Learner
from training.trainer.loop import Loop
from training.trainer.process import deferred_signals, tuned_torch
from training.trainer.settings import DEFAULT_NETWORK, TrainSettings, complete_recipe
from training.trainer.state import Ending, Epoch, State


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
        resumed = run.latest_checkpoint(store)
        start = resumed or _first_weights(settings)
        inherited = start.architecture.name if settings.init_from else DEFAULT_NETWORK
        recipe = complete_recipe(settings, settings.network or inherited, dataset)
        described = {
            "location": data,
            "positions": dataset.positions,
            "fingerprint": dataset.fingerprint,
        }
        if resumed:
            run.require_unchanged(store, resumed.training, recipe, described)
            provenance = dict(resumed.training)
            state = State.model_validate(provenance.pop("state"))
            run.set_aside_after(store, state.step)
            verb = "has already ended" if state.ending else "resumes"
            note(f"{store} {verb} at step {state.step:,}, {resumed.epoch:.2f} epochs in.")
        else:
            provenance = {
                "recipe": recipe.model_dump(),
                "data": described,
                "first_weights": start.digest,
            }
            state = State()

        if state.ending is None:
            training, validation = dataset.split(recipe.validation_share, recipe.max_positions)
            run.require_room(store, start.architecture, recipe, settings)
            run.write_document(store, RUN, provenance)
            store.delete(FINISHED)
            # A sparse step is too short to share out, and the decoder wants a core.
            threads = settings.threads or (1 if start.architecture.family == "sparse" else None)
            done = 100 * share_spent(recipe, state.positions / len(training), state.seconds)
            with (
                tuned_torch(threads),
                deferred_signals() as signals,
                progress(f"{recipe.network}, percent", 100, done) as report,
            ):
                learner = Learner(start, recipe, device, settings.compile)
                Loop(
                    store,
                    recipe,
                    settings,
                    device,
                    learner,
                    training,
                    validation,
                    provenance,
                    state,
                    signals,
                    report,
                ).run()

        assert state.ending is not None
        final = open_checkpoint(store.name_of(checkpoint_key(state.step)))
        run.write_document(store, FINISHED, {"step": state.step, "ended_by": state.ending})
    return Trained(
        run=out,
        network=recipe.network,
        checkpoint=final.source,
        digest=final.digest,
        ended_by=state.ending,
        last_epoch=state.history[-1],
    )


def _first_weights(settings: TrainSettings) -> Checkpoint:
    if settings.init_from is None:
        return untrained(settings.network or DEFAULT_NETWORK, settings.seed)
    source = open_checkpoint(settings.init_from)
    if settings.network not in (None, source.architecture.name):
        raise InputError(
            f"{source.source} is a {source.architecture.name}, so it cannot start a "
            f"{settings.network}. Leave out --network."
        )
    return replace(source, optimizer={})
