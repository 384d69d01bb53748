"""What a run is made from, which it records at its start and must find again to resume."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from delegate.runtime.changes import change_line, changed_keys
from delegate.runtime.errors import InputError
from delegate.runtime.store import Store, absolute
from training import code
from training.data.dataset import Dataset
from training.data.pins import Pin, open_shard, pin
from training.data.seen import Seen, seen_in
from training.networks.checkpoint import Checkpoint
from training.networks.runs import DEFAULT, EARLIER_DEFAULTS, open_checkpoint
from training.trainer import holdout
from training.trainer.holdout import Holdout
from training.trainer.settings import Recipe, require_targets

Copies = dict[str, bytes]
"""The shards that were still open when the run began, by their keys in its folder."""

_COPY_KEYS = ("pinned/data.shard", "pinned/validation.shard")


@dataclass(frozen=True)
class Datasets:
    training: Dataset
    validation: Dataset | None

    @classmethod
    def at(cls, data: str, validation: str | None) -> "Datasets":
        return cls(Dataset(data), Dataset(validation) if validation else None)

    @property
    def both(self) -> list[Dataset]:
        return [self.training, self.validation] if self.validation else [self.training]

    def copies(self) -> Copies:
        shards = zip(_COPY_KEYS, map(open_shard, self.both), strict=False)
        return {key: content for key, content in shards if content}

    def as_pinned(self, data: Pin, validation: Pin | None, copies: Copies) -> "Datasets":
        """The datasets without what was added since they were pinned. Others are unchanged."""
        training, separate = self.training, self.validation
        if separate and validation:
            separate = validation.restore(separate, copies.get(_COPY_KEYS[1])) or separate
        return Datasets(data.restore(training, copies.get(_COPY_KEYS[0])) or training, separate)

    def differences(self, data: Pin, validation: Pin | None) -> list[str]:
        pairs = {"dataset": (data, self.training), "validation set": (validation, self.validation)}
        return [
            change_line(f"  the {name}", was, pin(now))
            for name, (was, now) in pairs.items()
            if was and now and was.fingerprint != now.fingerprint
        ]


class RunInputs(BaseModel):
    """`run.json`, and a checkpoint's `training`. Version 1 lacks the last three keys."""

    recipe: Recipe
    gpus: int = 0
    """How many it began on, which its default batch size follows."""
    data: Pin
    validation: Pin | None = None
    first_weights: str | None = None
    code: str | None = None
    holdout: Holdout | None = None
    seen: list[Seen] | None = None

    def stored_copies(self, store: Store) -> Copies:
        pins = zip(_COPY_KEYS, (self.data, self.validation), strict=True)
        contents = {key: store.read(key) for key, each in pins if each and each.open}
        return {key: content for key, content in contents.items() if content}


def of_new_run(recipe: Recipe, datasets: Datasets, start: Checkpoint) -> RunInputs:
    dataset, separate = datasets.training, datasets.validation
    earlier = holdout.history_of(start, datasets.both) if recipe.init_from else []
    if separate:
        require_targets(recipe, separate)
        held = holdout.from_separate_data(separate, dataset, earlier)
    else:
        held = holdout.from_training_data(dataset, recipe.validation_share, earlier)
    return RunInputs(
        recipe=recipe,
        data=pin(dataset),
        validation=pin(separate) if separate else None,
        first_weights=start.digest,
        code=code.of_training(),
        holdout=held,
        seen=[*earlier, seen_in(dataset, held.below)],
    )


def upgraded(saved: RunInputs, dataset: Dataset, resumed: Checkpoint) -> RunInputs:
    """A run of version 1 keeps its training positions, and validates only on unseen games."""
    share, earlier = saved.recipe.validation_share, holdout.inherited(resumed, [dataset])
    held = holdout.from_training_data(dataset, share, earlier)
    held.below = dataset.bound_for(share)
    seen = [*earlier, seen_in(dataset, held.below)]
    return saved.model_copy(update={"code": code.of_training(), "holdout": held, "seen": seen})


def require_unchanged(store: Store, saved: RunInputs, recipe: Recipe, datasets: Datasets) -> None:
    before = saved.recipe.model_dump()
    was_from, now_from = saved.recipe.init_from, recipe.init_from
    if was_from and now_from:
        before["init_from"] = _start_as_now(was_from, now_from, saved.first_weights)
    if saved.recipe.validation and recipe.validation:
        # It is compared by its content, and may have moved.
        before["validation"] = recipe.validation
    changes = _changed_flags(before, recipe.model_dump())
    changes += datasets.differences(saved.data, saved.validation)
    anew = f"name a new folder with --out (--init-from {store} starts it from this run's weights)."
    if changes:
        raise InputError(
            "\n".join([f"{store} was started with other settings:", *changes])
            + f"\nRepeat them to resume it, or {anew}"
        )
    if saved.code not in (None, code.of_training()):
        raise InputError(
            f"{store} was trained by other code: the trainer, a network or the engine has changed "
            f"since. Go back to that code to resume it, or {anew}"
        )


def _changed_flags(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [
        change_line(f"  --{key.replace('_', '-')}", before[key], now[key], _shown)
        for key in changed_keys(before, now)
    ]


def _start_as_now(was: str, now: str, digest: str | None) -> str:
    """`now`, if it names the same first weights. They may have moved, or have been deleted."""
    if now == DEFAULT and digest in EARLIER_DEFAULTS:
        return now
    with suppress(InputError):
        if open_checkpoint(now).digest == digest:
            return now
        return f"{was} with other weights" if digest else was
    return now if absolute(was) == absolute(now) else was


def _shown(value: object) -> str:
    return "not given" if value is None else str(value)
