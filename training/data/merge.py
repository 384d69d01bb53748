"""Merging: a manifest that lists other datasets' shards where they lie."""

import os

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store, absolute, is_url
from training.data.dataset import Dataset
from training.data.manifest import Manifest, Origin, Part, read_manifest, write_manifest
from training.data.scales import scale_of
from training.data.shards import StoredShard


def merge(locations: list[str], out: str) -> Dataset:
    """Join datasets without copying a position. They must keep their places relative to `out`."""
    store = Store(out)
    parts: list[tuple[Dataset, Part]] = []
    for dataset in map(Dataset, locations):
        if not dataset.finished:
            raise InputError(
                f"{dataset.store} is unfinished. Run the command that made it again first, "
                "with a smaller budget if it should end where it is."
            )
        for part in dataset.manifest.parts:
            for other, earlier in parts:
                if earlier.origin == part.origin:
                    raise InputError(
                        f"{other.store} and {dataset.store} were made alike, so they hold the "
                        "same games. Keep the larger, or label one with another --seed."
                    )
                scales = {scale_of(earlier.origin), scale_of(part.origin)} - {None}
                if len(scales) > 1:
                    raise InputError(
                        f"{other.store} and {dataset.store} count in different centipawns, those "
                        f"of {' and of '.join(sorted(map(str, scales)))}. Label them with one "
                        "engine, or again without --no-calibrate."
                    )
                if {earlier.origin.kind, part.origin.kind} == {"label", "evaluations"}:
                    note(
                        "warning: Lichess's scores come from many versions of Stockfish, and are "
                        "only roughly on the scale of labels."
                    )
                if _inputs(earlier.origin) & _inputs(part.origin):
                    note(
                        f"warning: {other.store} and {dataset.store} come from the same seed or "
                        "file, so games may be in both. `delegate data info` counts duplicates."
                    )
            parts.append((dataset, part))
    merged = Manifest(merged=True, parts=tuple(_seen_from(store, *each) for each in parts))
    with store.locked():
        found = read_manifest(store)
        if found and not (found.merged and found.parts == merged.parts):
            raise InputError(f"{store} is already a dataset. Name a new folder.")
        write_manifest(store, merged)
    return Dataset(out)


def _inputs(origin: Origin) -> set[str]:
    """What a job's games come from, however they were labelled."""
    recipe = origin.recipe
    if isinstance(files := recipe.get("sources"), list):
        return {str(file["sha256"]) for file in files if isinstance(file, dict)}
    return {f"{origin.kind} {recipe.get('source_sha256') or recipe.get('seed')}"}


def _seen_from(store: Store, dataset: Dataset, part: Part) -> Part:
    paths = (
        _path_from(store, StoredShard(dataset.store, part, entry).name) for entry in part.shards
    )
    shards = tuple(
        entry.model_copy(update={"path": path})
        for entry, path in zip(part.shards, paths, strict=True)
    )
    return part.model_copy(update={"shards": shards})


def _path_from(store: Store, shard: str) -> str:
    """Relative within one disk or bucket, so that the datasets can be moved together."""
    if store.is_remote and not is_url(shard):
        raise InputError(
            f"{shard} is on this machine, where readers of {store} would not find it. Copy its "
            "dataset into the bucket first, or name a folder with --out."
        )
    shard, out = absolute(shard), store.location
    if is_url(shard) and shard.split("/")[:3] != out.split("/")[:3]:
        return shard
    return os.path.relpath(shard, out)
