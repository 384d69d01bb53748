"""What a dataset holds. Looking also checks every byte of it."""

from typing import Any

from delegate.runtime.progress import progress
from engine._native.data import Census
from training.data.dataset import Dataset

SCORE_BANDS = (
    "mated",
    "-10 or less",
    "-10 to -3",
    "-3 to -1",
    "-1 to 1",
    "1 to 3",
    "3 to 10",
    "10 or more",
    "mates",
)
PHASES = ("opening", "middlegame", "endgame")
RESULTS = ("loss", "draw", "win", "unknown")


def summary(dataset: Dataset) -> dict[str, Any]:
    """What the manifest alone says."""
    return {
        "dataset": str(dataset.store),
        "positions": dataset.positions,
        "games": dataset.games,
        "lines": dataset.lines,
        "shards": len(dataset.entries),
        "bytes": dataset.bytes,
        "bytes_per_position": round(dataset.bytes / dataset.positions, 2),
        "finished": dataset.finished,
        "fingerprint": dataset.fingerprint,
        "origins": [
            {**part.origin.model_dump(), "positions": part.positions, "seconds": part.seconds}
            for part in dataset.manifest.parts
        ],
    }


def info(location: str) -> dict[str, Any]:
    """The summary, with the share of duplicates and counts by score, phase and result."""
    dataset, census, done = Dataset(location), Census(), 0
    with progress("Reading", dataset.positions) as report:
        for entry in dataset.entries:
            # Dropping each shard once it is read keeps few of them in memory.
            shard = dataset.shards.pop(0)
            census.add(whole := shard.whole())
            shard.require_checksum(whole)
            done += entry.positions
            report(done)
    return summary(dataset) | {
        "duplicate_share": census.duplicate_share,
        "scores": dict(zip(SCORE_BANDS, census.scores, strict=True))
        if dataset.has_scores
        else None,
        "phases": dict(zip(PHASES, census.phases, strict=True)),
        "results": dict(zip(RESULTS, census.results, strict=True)),
    }
