"""A run: how it starts or resumes, what is saved to its folder, and what is removed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store, absolute
from training.arena.ledger import held
from training.data.dataset import Dataset
from training.networks.architecture import weight_count
from training.networks.checkpoint import (
    BYTES_PER_WEIGHT,
    Checkpoint,
    DamagedError,
    Tensors,
    read_checkpoint,
)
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
from training.trainer.reports import HISTORY
from training.trainer.settings import DEFAULT_NETWORK, Recipe, TrainSettings, complete_recipe
from training.trainer.state import State

VERSION = 1


@dataclass
class Run:
    store: Store
    settings: TrainSettings
    recipe: Recipe
    provenance: dict[str, Any]
    latest: Checkpoint
    """The weights to go on from."""
    state: State

    @property
    def windowed(self) -> bool:
        """False for a run from before there were windows, which must keep its order."""
        return bool(self.provenance.get("windowed"))

    def prepare(self) -> None:
        """Make sure of room for the checkpoints to come, and mark the folder as a run under way."""
        architecture, keep_epochs = self.latest.architecture, self.settings.keep_epochs
        # Two more: the best epoch's, and the one that is being written.
        most = self.settings.keep + min(keep_epochs, self.recipe.epochs or keep_epochs) + 2
        more = max(1, most - len(saved_steps(self.store)))
        self.store.require_room(
            more * BYTES_PER_WEIGHT * weight_count(architecture),
            f"{more} checkpoints of {architecture.name} (see --keep-epochs)",
        )
        self._write(RUN, self.provenance)
        self.store.delete(FINISHED)

    def save(self, weights: Tensors, optimizer: Tensors, epoch: float) -> None:
        """Write a checkpoint, and only then remove those that it makes needless."""
        state, key = self.state, checkpoint_key(self.state.step)
        self.latest = Checkpoint(
            self.latest.architecture,
            weights,
            self.store.name_of(key),
            step=state.step,
            epoch=epoch,
            positions=state.positions,
            training=self.provenance | {"state": state.model_dump()},
            optimizer=optimizer,
        )
        self.store.write(key, self.latest.to_bytes())
        steps = expendable(
            saved_steps(self.store), state.history, self.settings.keep, self.settings.keep_epochs
        )
        waiting = held(self.store, map(checkpoint_name, steps)) if steps else set()
        for step in steps:
            if checkpoint_name(step) not in waiting:
                self.store.delete(checkpoint_key(step))

    def finish(self) -> None:
        self._write(FINISHED, {"step": self.state.step, "ended_by": self.state.ending})

    def _write(self, key: str, content: Mapping[str, Any]) -> None:
        self.store.write(key, json.dumps({"version": VERSION, **content}, indent=2) + "\n")


def open_run(store: Store, dataset: Dataset, settings: TrainSettings) -> Run:
    """The run in `store` as of its newest intact checkpoint, or a new one if it has none."""
    resumed = _latest_checkpoint(store)
    start = resumed or _first_weights(settings)
    inherited = start.architecture.name if settings.init_from else DEFAULT_NETWORK
    recipe = complete_recipe(settings, settings.network or inherited, dataset)
    data = {
        "location": str(dataset.store),
        "positions": dataset.positions,
        "fingerprint": dataset.fingerprint,
    }
    if not resumed:
        if not dataset.finished:
            note(
                f"warning: {dataset.store} is unfinished. This run takes the "
                f"{dataset.positions:,} positions that it has now, and cannot resume once it grows."
            )
        provenance = {
            "recipe": recipe.model_dump(),
            "data": data,
            "first_weights": start.digest,
            "windowed": True,
        }
        return Run(store, settings, recipe, provenance, start, State())

    _require_unchanged(store, resumed.training, recipe, data)
    provenance = dict(resumed.training)
    state = State.model_validate(provenance.pop("state"))
    _set_aside_after(store, state.step)
    verb = "has already ended" if state.ending else "resumes"
    note(f"{store} {verb} at step {state.step:,}, {resumed.epoch:.2f} epochs in.")
    return Run(store, settings, recipe, provenance, resumed, state)


def _first_weights(settings: TrainSettings) -> Checkpoint:
    if settings.init_from is None:
        return untrained(settings.network or DEFAULT_NETWORK, settings.seed)
    source = open_checkpoint(settings.init_from)
    if settings.network not in (None, source.architecture.name):
        raise InputError(
            f"{source.source} is a {source.architecture.name}, so it cannot start a "
            f"{settings.network}. Leave out --network."
        )
    return Checkpoint(source.architecture, source.weights, source.source)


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
    """Rename the damaged checkpoints, lest retention keep them in place of good ones."""
    for key in (checkpoint_key(later) for later in saved_steps(store) if later > step):
        store.write(f"{key}.damaged", store.read(key) or b"")
        store.delete(key)


def _require_unchanged(
    store: Store, saved: Mapping[str, Any], recipe: Recipe, data: Mapping[str, Any]
) -> None:
    if not {"recipe", "data", "state"} <= saved.keys():
        raise FormatError(f"The checkpoints of {store} hold no training state. Use --init-from.")
    before = Recipe.model_validate(saved["recipe"]).model_dump()
    was_from, now_from = before["init_from"], recipe.init_from
    if was_from and now_from and _is_same_start(was_from, now_from, saved.get("first_weights")):
        before["init_from"] = now_from
    changes = [
        f"  --{key.replace('_', '-')}: was {_shown(before[key])}, now {_shown(value)}"
        for key, value in recipe.model_dump().items()
        if value != before[key]
    ]
    if saved["data"]["fingerprint"] != data["fingerprint"]:
        was, now = (
            f"{side['location']} ({side['positions']:,} positions, {side['fingerprint'][:8]})"
            for side in (saved["data"], data)
        )
        changes.append(f"  the dataset: was {was}, now {now}")
    if changes:
        raise InputError(
            "\n".join([f"{store} was started with other settings:", *changes])
            + "\nRepeat them to resume it, or name a new folder with --out "
            f"(--init-from {store} starts it from this run's weights)."
        )


def _is_same_start(was: str, now: str, digest: str | None) -> bool:
    """The first weights may have moved, as a candidate's do with its self-play folder."""
    with suppress(InputError):
        return absolute(was) == absolute(now) or open_checkpoint(now).digest == digest
    return False


def _shown(value: object) -> str:
    return "not given" if value is None else str(value)
