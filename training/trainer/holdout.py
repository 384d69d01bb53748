"""Which positions may judge a network: only those of games that it has never learnt from."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.output import note
from training.data.dataset import Dataset
from training.data.order import ShardSpan
from training.data.overlap import whole_games
from training.data.pins import Pin
from training.data.seen import (
    OUTSIDE,
    UNKNOWN,
    Seen,
    is_seeded,
    seen_in,
    size_of,
    sources_of,
    unseen,
)
from training.networks.checkpoint import Checkpoint
from training.networks.runs import EARLIER_DEFAULTS, open_checkpoint

CURE = "Label a separate set with another --seed."


class Holdout(BaseModel):
    """A run's validation positions. They are chosen once, so that its epochs compare."""

    below: int
    """The games of the training data whose ids are below this are not trained on."""
    spans: list[ShardSpan]
    """Of the training data, or of the separate set if there is one."""
    withheld: str | None = None
    """Why there are none, though some were asked for."""


def history_of(checkpoint: Checkpoint, at_hand: Sequence[Dataset]) -> list[Seen]:
    """Every dataset behind these weights, those of the weights that they started from included."""
    training = checkpoint.training
    if "seen" in training:
        return [Seen.model_validate(each) for each in training["seen"]]
    if "data" not in training:
        # Another trainer's, which may have read any file, and none of our labelled games.
        return [Seen(sources=[OUTSIDE])]
    # Before version 3, a checkpoint only named its last dataset and its first weights.
    data, share = Pin.model_validate(training["data"]), training["recipe"]["validation_share"]
    last = Seen(data=data, sources=[UNKNOWN])
    if dataset := last.dataset(at_hand):
        last = seen_in(dataset, dataset.bound_for(share))
    return [*inherited(checkpoint, at_hand), last]


def inherited(checkpoint: Checkpoint, at_hand: Sequence[Dataset]) -> list[Seen]:
    """The history of the first weights of a checkpoint that does not record it."""
    if not (start := checkpoint.training["recipe"].get("init_from")):
        return []
    if source := EARLIER_DEFAULTS.get(checkpoint.training.get("first_weights", "")):
        return [Seen(sources=[source])]
    with suppress(DelegateError):
        first = open_checkpoint(start)
        if first.digest == checkpoint.training.get("first_weights") != checkpoint.digest:
            return history_of(first, at_hand)
    return [Seen(sources=[UNKNOWN])]


def from_training_data(dataset: Dataset, share: float, earlier: Sequence[Seen]) -> Holdout:
    below = dataset.bound_for(share)
    _, spans = dataset.sides(below)
    if not size_of(spans):
        return Holdout(below=below, spans=[])
    seeded = [span for span in spans if is_seeded(sources_of(dataset.shards[span.shard].part))]
    whole = seeded + whole_games(dataset, sorted(set(spans) - set(seeded)))
    kept, reasons = unseen(dataset, sorted(whole), [seen_in(dataset, below), *earlier], [dataset])
    if size_of(whole) < size_of(spans):
        reasons.insert(0, "the games of their rows are unknown, as with shuffled rows or EPD lines")
    if not kept:
        return Holdout(
            below=0,
            spans=[],
            withheld=f"No positions of {dataset.store} can be held out: {'; '.join(reasons)}. "
            "Name a separate set with --validation.",
        )
    note_left_out(size_of(spans), kept, reasons)
    return Holdout(below=below, spans=kept)


def from_separate_data(validation: Dataset, dataset: Dataset, earlier: Sequence[Seen]) -> Holdout:
    everything, _ = validation.sides(0)
    history = [seen_in(dataset, 0), *earlier]
    kept, reasons = unseen(validation, everything, history, [dataset, validation])
    if not kept:
        raise InputError(f"{validation.store} is not held out: {'; '.join(reasons)}. {CURE}")
    note_left_out(validation.positions, kept, reasons)
    return Holdout(below=0, spans=kept)


def note_left_out(positions: int, kept: Sequence[ShardSpan], reasons: Sequence[str]) -> None:
    if reasons:
        note(
            f"Leaving out {positions - size_of(kept):,} of the {positions:,} held-out positions: "
            f"{'; '.join(reasons)}."
        )
