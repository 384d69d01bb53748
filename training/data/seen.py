"""What a network has learnt from, and which of a dataset's games are therefore new to it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel

from delegate.runtime.errors import DelegateError
from training.data.dataset import Dataset
from training.data.manifest import Part
from training.data.order import ShardSpan
from training.data.overlap import apart_from
from training.data.pins import Pin, pin

OUTSIDE = "outside"
"""The source of games that no seed tells apart, such as those of files."""
UNKNOWN = "unknown"
VARIED_OPENING_PLIES = 6
"""With fewer random plies, two seeds may give the same games."""


class Seen(BaseModel):
    """One dataset that a network was trained on."""

    data: Pin | None = None
    sources: list[str]
    """Such as `label 0`: Stockfish's own games of that seed. Other seeds give other games."""
    held_out_below: int = 0
    """The games whose ids are below this were kept from it."""

    def dataset(self, at_hand: Sequence[Dataset]) -> Dataset | None:
        """The dataset, if it is where it was, or is one of those `at_hand`."""
        if self.data is None:
            return None
        if same := next(filter(self.data.is_within, at_hand), None):
            return same
        with suppress(DelegateError):
            if self.data.is_within(there := Dataset(self.data.location)):
                return there
        return None


class Unseen(NamedTuple):
    spans: list[ShardSpan]
    reasons: list[str]
    """Why the other games were left out."""


def seen_in(dataset: Dataset, held_out_below: int) -> Seen:
    return Seen(data=pin(dataset), sources=sources_in(dataset), held_out_below=held_out_below)


def sources_in(dataset: Dataset) -> list[str]:
    return sorted({source for part in dataset.manifest.parts for source in sources_of(part)})


def sources_of(part: Part) -> set[str]:
    kind, recipe = part.origin.kind, part.origin.recipe
    if kind == "sample":
        return set(part.drawn_from or [UNKNOWN])
    plies = recipe.get("opening_plies")
    if kind == "synthetic" or (isinstance(plies, int) and plies >= VARIED_OPENING_PLIES):
        return {f"{kind} {recipe.get('seed')}"}
    return {OUTSIDE}


def is_seeded(sources: set[str]) -> bool:
    return not sources & {OUTSIDE, UNKNOWN}


def unseen(
    dataset: Dataset,
    spans: Sequence[ShardSpan],
    history: Sequence[Seen],
    at_hand: Sequence[Dataset],
) -> Unseen:
    """The games of `spans` that a network with this `history` is sure not to have learnt."""
    kept, reasons = [span for span in spans if span.size], []
    for seen in history:
        clear, doubtful = _by_seed(dataset, kept, seen)
        if not doubtful:
            continue
        if learnt := seen.dataset(at_hand):
            training, _ = learnt.sides(seen.held_out_below)
            cleared = apart_from(dataset, doubtful, learnt, training)
            reason = f"the network learns from the same games in {learnt.store}"
        else:
            cleared = [span for span in doubtful if not _may_share(dataset, span, seen)]
            reason = "the network does not record which games it has learnt from"
            if seen.data:
                reason = f"the network may have learnt them from {seen.data}, which is not there"
        if size_of(cleared) < size_of(doubtful):
            reasons.append(reason)
        kept = sorted(clear + cleared)
    return Unseen(kept, list(dict.fromkeys(reasons)))


def size_of(spans: Sequence[ShardSpan]) -> int:
    return sum(span.size for span in spans)


def _by_seed(
    dataset: Dataset, spans: Sequence[ShardSpan], seen: Seen
) -> tuple[list[ShardSpan], list[ShardSpan]]:
    """The games that their seeds and ids prove new, without a look at them, and the others."""
    clear, doubtful = [], []
    for span in spans:
        shard = dataset.shards[span.shard]
        sources, new = sources_of(shard.part), 0
        if is_seeded(sources | set(seen.sources)):
            new = span.size
            if not sources.isdisjoint(seen.sources):
                new = min(max(shard.count_below(seen.held_out_below) - span.first, 0), span.size)
        if new:
            clear.append(span._replace(size=new))
        if new < span.size:
            doubtful.append(ShardSpan(span.shard, span.first + new, span.size - new))
    return clear, doubtful


def _may_share(dataset: Dataset, span: ShardSpan, seen: Seen) -> bool:
    sources = sources_of(dataset.shards[span.shard].part)
    return UNKNOWN in {*sources, *seen.sources} or not sources.isdisjoint(seen.sources)
