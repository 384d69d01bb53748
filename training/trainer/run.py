"""A run: how it starts or resumes, what is saved to its folder, and what is removed."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store
from training.data.seen import size_of
from training.networks.architecture import Tensors
from training.networks.checkpoint import (
    BYTES_PER_WEIGHT,
    Checkpoint,
    DamagedError,
    read_checkpoint,
)
from training.networks.inference import load
from training.networks.modules import with_answers
from training.networks.runs import (
    FINISHED,
    RUN,
    checkpoint_key,
    checkpoint_name,
    open_checkpoint,
    saved_steps,
)
from training.networks.untrained import untrained
from training.trainer.decisions import expendable
from training.trainer.holdout import Holdout
from training.trainer.provenance import (
    Copies,
    Datasets,
    RunInputs,
    of_new_run,
    require_unchanged,
    upgraded,
)
from training.trainer.reports import HISTORY
from training.trainer.settings import DEFAULT_NETWORK, Recipe, TrainSettings, complete_recipe
from training.trainer.state import State

VERSION = 2
FEWEST_ROWS_A_GPU = 128

Spared = Callable[[Store, Iterable[str]], set[str]]
"""Given a run and names of its checkpoints, returns those that must not be deleted yet."""


@dataclass
class TrainingRun:
    store: Store
    settings: TrainSettings
    provenance: RunInputs
    copies: Copies
    latest: Checkpoint
    """The weights to go on from."""
    state: State
    spared: Spared | None = None

    @property
    def recipe(self) -> Recipe:
        return self.provenance.recipe

    @property
    def holdout(self) -> Holdout:
        assert self.provenance.holdout is not None
        return self.provenance.holdout

    def prepare(self) -> None:
        """Make sure of room for the checkpoints to come, and mark the folder as a run under way."""
        architecture, keep_epochs = self.latest.architecture, self.settings.keep_epochs
        # Two more: the best epoch's, and the one that is being written.
        most = self.settings.keep + min(keep_epochs, self.recipe.epochs or keep_epochs) + 2
        more = max(1, most - len(saved_steps(self.store)))
        self.store.require_room(
            more * BYTES_PER_WEIGHT * architecture.weight_count(),
            f"{more} checkpoints of {architecture.name} (see --keep-epochs)",
        )
        # If the engine would compute another network than torch does, find out before training.
        load(with_answers(self.latest))
        for key, content in self.copies.items():
            self.store.write(key, content)
        self._write(RUN, self.provenance.model_dump())
        self.store.delete(FINISHED)

    def save(self, weights: Tensors, optimizer: Tensors, epoch: float) -> None:
        """Write a checkpoint, and only then remove those that it makes needless."""
        state, key = self.state, checkpoint_key(self.state.step)
        checkpoint = Checkpoint(
            self.latest.architecture,
            weights,
            self.store.name_of(key),
            step=state.step,
            epoch=epoch,
            positions=state.positions,
            training=self.provenance.model_dump() | {"state": state.model_dump()},
            optimizer=optimizer,
        )
        self.latest = with_answers(checkpoint)
        self.store.write(key, self.latest.to_bytes())
        steps = expendable(
            saved_steps(self.store), state.history, self.settings.keep, self.settings.keep_epochs
        )
        spared = set[str]()
        if steps and self.spared:
            spared = self.spared(self.store, map(checkpoint_name, steps))
        for step in steps:
            if checkpoint_name(step) not in spared:
                self.store.delete(checkpoint_key(step))

    def finish(self) -> None:
        load(self.latest)
        self._write(FINISHED, {"step": self.state.step, "ended_by": self.state.ending})

    def _write(self, key: str, content: Mapping[str, Any]) -> None:
        self.store.write(key, json.dumps({"version": VERSION, **content}, indent=2) + "\n")


def open_run(
    store: Store, datasets: Datasets, settings: TrainSettings, gpus: int = 0
) -> TrainingRun:
    """The run in `store` as of its newest intact checkpoint, or a new one if it has none."""
    if resumed := _latest_checkpoint(store):
        return _resume(store, datasets, settings, resumed)
    start = _first_weights(settings)
    recipe = complete_recipe(settings, start.architecture.name, datasets.training, gpus)
    if gpus > 1 and (rows := recipe.batch_size // gpus) < FEWEST_ROWS_A_GPU:
        note(f"warning: each GPU gets {rows} rows of a batch, so fewer GPUs may be faster.")
    provenance = of_new_run(recipe, datasets, start).model_copy(update={"gpus": gpus})
    for dataset in datasets.both:
        if not dataset.finished:
            note(f"{dataset.store} may grow. The run keeps to its {dataset.positions:,} positions.")
    weights = Checkpoint(start.architecture, start.weights, start.source)
    return TrainingRun(store, settings, provenance, datasets.copies(), weights, State())


def _resume(
    store: Store, today: Datasets, settings: TrainSettings, resumed: Checkpoint
) -> TrainingRun:
    if not {"recipe", "data", "state"} <= resumed.training.keys():
        raise FormatError(f"The checkpoints of {store} hold no training state. Use --init-from.")
    saved = RunInputs.model_validate(resumed.training)
    state = State.model_validate(resumed.training["state"])
    copies = saved.stored_copies(store)
    # If a finished dataset grew after the run ended, the user expects a new result. So it is
    # compared as it is now, which refuses the command.
    extensible = state.ending is None or saved.data.open is not None
    datasets = today.as_pinned(saved.data, saved.validation, copies)
    if not extensible:
        datasets = Datasets(today.training, datasets.validation)
    inherited = resumed.architecture.name if settings.init_from else DEFAULT_NETWORK
    recipe = complete_recipe(settings, settings.network or inherited, datasets.training, saved.gpus)
    require_unchanged(store, saved, recipe, datasets)
    made = resumed.architecture
    if made.continued_as(made.name) != made:
        raise InputError(
            f"{made.name} has changed since {store} began. Restore it, or name another --out."
        )
    if saved.holdout is None:
        saved = upgraded(saved, datasets.training, resumed)
    run = TrainingRun(store, settings, saved, copies, resumed, state)
    if "holdout" not in resumed.training:
        _, validated = datasets.training.sides(run.holdout.below)
        if size_of(validated) > size_of(run.holdout.spans):
            state.history = [epoch.without_validation() for epoch in state.history]

    _set_aside_after(store, state.step)
    verb = "has already ended" if state.ending else "resumes"
    note(f"{store} {verb} at step {state.step:,}, {resumed.epoch:.2f} epochs in.")
    if saved.data.positions < today.training.positions:
        note(f"It keeps to the {saved.data.positions:,} positions that it started with.")
    return run


def _first_weights(settings: TrainSettings) -> Checkpoint:
    if settings.init_from is None:
        return untrained(settings.network or DEFAULT_NETWORK, settings.seed)
    source = open_checkpoint(settings.init_from)
    architecture = source.architecture.continued_as(settings.network or source.architecture.name)
    if architecture is None:
        raise InputError(
            f"{source.source} is a {source.architecture.name}, so it cannot start a "
            f"{settings.network}. Leave out --network."
        )
    return replace(source, architecture=architecture)


def _latest_checkpoint(store: Store) -> Checkpoint | None:
    """The newest one that is intact, or None for a new run."""
    steps = saved_steps(store)
    if not steps and store.exists(HISTORY) and not store.exists(RUN):
        raise InputError(
            f"{store} holds another trainer's run, whose {HISTORY} would be overwritten. "
            f"Name a new folder with --out, and pass --init-from {store} to go on from its weights."
        )
    for key in map(checkpoint_key, reversed(steps)):
        try:
            return read_checkpoint(store.local(key), store.name_of(key))
        except DamagedError:
            note(f"warning: {store.name_of(key)} is damaged. Falling back to the one before.")
    if steps:
        raise FormatError(f"Every checkpoint of {store} is damaged. Start a new run with --out.")
    return None


def _set_aside_after(store: Store, step: int) -> None:
    """Rename the damaged checkpoints, or retention would keep them in place of good ones."""
    for key in (checkpoint_key(later) for later in saved_steps(store) if later > step):
        store.write(f"{key}.damaged", store.read(key) or b"")
        store.delete(key)
