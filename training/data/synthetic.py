"""Random games labelled by material: a dataset of any size, for tests and benchmarks."""

from engine._native.data import synthetic_game
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.writer import writing


def synthesize(location: str, positions: int, seed: int = 0, lines: int = 8) -> Dataset:
    """Whole games, until there are at least `positions`."""
    with writing(location, Origin(kind="synthetic", lines=lines, recipe={"seed": seed})) as writer:
        writer.require_room(positions)
        while writer.positions < positions:
            writer.add(synthetic_game(seed, writer.cursor, lines), writer.cursor + 1)
    return Dataset(location)
