"""What a candidate learns from: the latest rounds' games, and a sample of the teacher's."""

import random
from collections.abc import Iterator
from itertools import groupby, islice

from engine._native.data import record_size
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.seen import sources_in
from training.data.writer import writing

GAME_ID_BYTES = 8


def in_window(round: int, window: int) -> range:
    return range(max(round - window, 0) + 1, round + 1)


def teacher_positions(own: int, share: float) -> int:
    """How many make up `share` of a mixture with `own` positions of self-play."""
    return max(round(own * share / (1 - share)), 1)


def sample(teacher: Dataset, positions: int, seed: int, folder: str) -> list[Dataset]:
    """Random whole games of `teacher`, none twice: about so many positions, or all that it has.

    They are copied, because a manifest can only list whole shards. Records of different widths or
    kinds of score cannot share a shard, so there is one dataset in `folder` for each sort.
    """
    origins = [part.origin for part in teacher.manifest.parts for _ in part.shards]
    samples = []
    for number, (lines, scores) in enumerate(sorted({(o.lines, o.scores) for o in origins})):
        shards = [i for i, o in enumerate(origins) if (o.lines, o.scores) == (lines, scores)]
        share = sum(teacher.entries[index].positions for index in shards) / teacher.positions
        location, own_seed = f"{folder}/{number}", seed + number
        recipe = {"of": teacher.fingerprint, "seed": own_seed}
        origin = Origin(kind="sample", lines=lines, scores=scores, recipe={**recipe})
        with writing(location, origin, drawn_from=sources_in(teacher)) as writer:
            writer.require_room(int(share * min(positions, teacher.positions)))
            games = islice(_shuffled_games(teacher, shards, lines, own_seed), writer.cursor, None)
            while writer.positions < share * positions and (game := next(games, None)):
                writer.add(game, writer.cursor + 1)
        samples.append(Dataset(location))
    return samples


def _shuffled_games(dataset: Dataset, shards: list[int], lines: int, seed: int) -> Iterator[bytes]:
    """One shard after another, so that a small sample of a large dataset reads little of it."""
    chance, size = random.Random(seed), record_size(lines)
    for index in chance.sample(shards, len(shards)):
        content = dataset.shards[index].whole().records()
        records = (content[start : start + size] for start in range(0, len(content), size))
        games = [b"".join(game) for _, game in groupby(records, lambda r: r[:GAME_ID_BYTES])]
        yield from chance.sample(games, len(games))
