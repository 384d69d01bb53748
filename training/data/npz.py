"""Importing datasets of 19 planes and 4,672 moves, from `.npz` files or folders of `.npy` files."""

import hashlib
import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delegate.runtime import hashing
from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from engine._native.data import MOST_LINES, Importer
from engine._native.networks import PLANES
from training import code
from training.data.arrays import Array, open_arrays
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.settings import ImportSettings
from training.data.shards import StoredShard
from training.data.writer import writing

ROWS_AT_ONCE = 512
WITH_HISTORY = 103
"""Seven earlier boards come first, and are not kept."""

_NEEDED = ("states", "moves", "zs")
_LINES = ("multipv_indices", "multipv_logprobs")
_TEMPERATURE = "temperature_pawns"


class _File(NamedTuple):
    path: Path
    rows: int
    lines: int
    temperature: float
    sha256: str
    """Of its moves and results, which tell its games from others, however they are stored."""


def import_arrays(paths: list[Path], location: str, settings: ImportSettings) -> Dataset:
    """Make the dataset at `location` from the rows of `paths`, in order, or continue it."""
    files = [_survey(path, settings.temperature) for path in paths]
    lines = max(1, *(file.lines for file in files))
    rows, limit = sum(file.rows for file in files), settings.max_positions or math.inf
    if not rows:
        raise InputError(f"{paths[0]} holds no positions. Check that it is the right file.")
    origin = Origin(
        kind="import",
        lines=lines,
        scores="relative",
        recipe={
            "sources": [
                {"rows": file.rows, "temperature": file.temperature, "sha256": file.sha256}
                for file in files
            ]
        },
    )
    contents = hashing.of_value([hashing.of_path(path) for path in paths])
    with writing(location, origin, {"code": code.of_importing(), "files": contents}) as writer:
        writer.require_room(int(min(rows, limit)))
        importer = Importer(lines)
        for entry in writer.stored.shards:
            importer.remember(StoredShard(writer.store, writer.stored, entry).whole())
        with (
            progress("Importing", rows, writer.cursor) as report,
            closing(_games(importer, files, writer.cursor)) as games,
        ):
            for length, records in games:
                if records and writer.positions + length > limit:
                    break
                writer.add(records, writer.cursor + length)
                report(writer.cursor)
        if not writer.positions:
            raise InputError(
                f"The first game has more than {limit} positions. Raise --max-positions."
            )
        if repeated := writer.cursor - writer.positions:
            note(f"Left out {repeated:,} positions of games that had come before.")
    return Dataset(location)


def _games(
    importer: Importer, files: list[_File], skipped: int
) -> Generator[tuple[int, bytes], None, None]:
    for file in files:
        if skipped < file.rows:
            yield from _games_of(importer, file, skipped)
        skipped = max(skipped - file.rows, 0)
    if last := importer.end_game():
        yield last


def _games_of(importer: Importer, file: _File, first: int) -> Iterator[tuple[int, bytes]]:
    with _opened(file.path) as arrays:
        columns = [arrays[key] for key in _NEEDED + _LINES if key in arrays]
        for column in columns:
            column.seek(first)
        for start in range(first, file.rows, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, file.rows - start)
            states, moves, zs, *lines = (column.read(count) for column in columns)
            indices, logs = lines or [np.empty((count, 0))] * 2
            try:
                yield from importer.feed(
                    start,
                    100 * file.temperature,
                    np.ascontiguousarray(states[:, -PLANES:], np.float32).reshape(count, -1),
                    moves.astype(np.int64),
                    zs.astype(np.float32),
                    indices.astype(np.int64),
                    logs.astype(np.float32),
                )
            except ValueError as error:
                raise FormatError(
                    f"{file.path}, {error}. The file is damaged, or uses another encoding."
                ) from error


def _survey(path: Path, given: float | None) -> _File:
    with _opened(path) as arrays:
        temperature = _temperature(path, arrays, given)
        rows, digest = arrays["moves"].shape[0], hashlib.sha256()
        for key in ("moves", "zs"):
            for start in range(0, rows, 2**16):
                digest.update(arrays[key].read(min(2**16, rows - start)).tobytes())
        lines = arrays[_LINES[0]].shape[1] if _LINES[0] in arrays else 0
    return _File(path, rows, lines, temperature, digest.hexdigest())


def _temperature(path: Path, arrays: dict[str, Array], given: float | None) -> float:
    if _TEMPERATURE in arrays:
        own = round(float(arrays[_TEMPERATURE].read(1).item()), 6)
        if not 0 < own < math.inf:
            raise FormatError(f"`{_TEMPERATURE}` of {path} is {own}. It must be above 0.")
        if given not in (None, own):
            note(f"{path} says that its temperature is {own:g}, so {given:g} is not used for it.")
        return own
    if given is None and _LINES[0] in arrays:
        raise InputError(
            f"{path} has no `{_TEMPERATURE}`, and its scores depend on that. Give the temperature "
            "that it was made with, in pawns, as in --temperature 1."
        )
    return given or 1.0  # Without probabilities, it changes nothing.


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Array]]:
    with open_arrays(path, (*_NEEDED, *_LINES, _TEMPERATURE)) as (arrays, names):
        if fault := _fault({key: array.shape for key, array in arrays.items()}, names):
            raise FormatError(
                f"{path} is not a chess dataset that can be imported: {fault}. It needs states "
                "[N, 19, 8, 8], moves [N] and zs [N], and may have multipv_indices and "
                "multipv_logprobs [N, K]."
            )
        yield arrays


def _fault(shapes: dict[str, tuple[int, ...]], names: list[str]) -> str | None:
    needed = _NEEDED + (_LINES if shapes.keys() & _LINES else ())
    if missing := [key for key in needed if key not in shapes]:
        return f"it lacks {', '.join(missing)}, and has {', '.join(names[:10]) or 'no arrays'}"
    rows = max((*shapes["states"], 0)[0], 0)
    lines = min(max((0, *shapes.get(_LINES[0], ()))[-1], 0), MOST_LINES)
    allowed: dict[str, list[tuple[int, ...]]] = {
        "states": [(rows, PLANES, 8, 8), (rows, WITH_HISTORY, 8, 8)],
        "moves": [(rows,)],
        "zs": [(rows,)],
        **{key: [(rows, lines)] for key in _LINES},
        _TEMPERATURE: [(), (1,)],
    }
    wrong = (key for key, shape in shapes.items() if shape not in allowed[key])
    return next((f"`{key}` has the shape {list(shapes[key])}" for key in wrong), None)
