"""A run's folder: what may resume it, what is saved to it, and what is removed."""

import json
from collections.abc import Mapping
from typing import Any

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store
from training.arena.ledger import held
from training.networks.architecture import Architecture, weight_count
from training.networks.checkpoint import Checkpoint, DamagedError, read_checkpoint
from training.networks.runs import RUN, checkpoint_key, checkpoint_name, saved_steps
from training.trainer.decisions import expendable
from training.trainer.reports import HISTORY
from training.trainer.settings import Recipe, TrainSettings
from training.trainer.state import State

VERSION = 1
BYTES_PER_WEIGHT = 12
"""A float32, and AdamW's two moments of it."""


def latest_checkpoint(store: Store) -> Checkpoint | None:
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


def set_aside_after(store: Store, step: int) -> None:
    """Rename the damaged checkpoints, lest retention keep them in place of good ones."""
    for key in (checkpoint_key(later) for later in saved_steps(store) if later > step):
        store.write(f"{key}.damaged", store.read(key) or b"")
        store.delete(key)


def require_unchanged(
    store: Store, saved: Mapping[str, Any], recipe: Recipe, data: Mapping[str, Any]
) -> None:
    if not {"recipe", "data", "state"} <= saved.keys():
        raise FormatError(f"The checkpoints of {store} hold no training state. Use --init-from.")
    before = Recipe.model_validate(saved["recipe"]).model_dump()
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


def require_room(
    store: Store, architecture: Architecture, recipe: Recipe, settings: TrainSettings
) -> None:
    # The best epoch's, and one more while its successor is being written.
    most = settings.keep + min(settings.keep_epochs, recipe.epochs or settings.keep_epochs) + 2
    more = max(1, most - len(saved_steps(store)))
    needed = more * BYTES_PER_WEIGHT * weight_count(architecture)
    store.require_room(needed, f"{more} checkpoints of {architecture.name} (see --keep-epochs)")


def write_document(store: Store, key: str, content: Mapping[str, Any]) -> None:
    store.write(key, json.dumps({"version": VERSION, **content}, indent=2) + "\n")


def prune(store: Store, state: State, settings: TrainSettings) -> None:
    steps = expendable(saved_steps(store), state.history, settings.keep, settings.keep_epochs)
    waiting = held(store, [checkpoint_name(step) for step in steps])
    for step in steps:
        if checkpoint_name(step) not in waiting:
            store.delete(checkpoint_key(step))


def _shown(value: object) -> str:
    return "not given" if value is None else str(value)
