"""Importing Lichess's database of evaluations: a position a line, with its analyses, in JSON."""

import math
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

from pydantic import JsonValue

from delegate.runtime import hashing
from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from engine._native.data import evaluated_records
from training import code
from training.data.dataset import Dataset
from training.data.downloads import is_pipe, name_of
from training.data.manifest import Origin
from training.data.settings import ImportSettings
from training.data.texts import texts
from training.data.writer import writing

LINES = 5
"""Lichess's analysis board shows no more."""
TELLING_ROWS = 50
"""A pipe is known again by so many of its first rows."""

RowRun = tuple[str, int, list[str]]
"""A file's name, the number of a line in it, and the rows from there on."""


def import_evaluations(paths: list[Path], location: str, settings: ImportSettings) -> Dataset:
    """Make the dataset at `location` from the rows of `paths`, in order, or continue it."""
    digests, streams = zip(*map(_opened, paths), strict=True)
    sources: list[JsonValue] = [{"sha256": digest} for digest in digests]
    origin = Origin(kind="evaluations", lines=LINES, recipe={"sources": sources})
    limit = settings.max_positions or math.inf
    with writing(location, origin, {"code": code.of_importing()}) as writer:
        with progress("Importing", settings.max_positions, writer.positions) as report:
            for name, number, rows in _after(chain(*streams), writer.cursor):
                if writer.positions >= limit:
                    break
                try:
                    taken, records = evaluated_records(
                        rows, LINES, int(min(limit - writer.positions, len(rows)))
                    )
                except ValueError as error:
                    place, fault = error.args
                    raise FormatError(
                        f"{name}, line {number + place}: not a row of Lichess's evaluations "
                        f"({fault:.200}). The file is damaged, or of another kind."
                    ) from error
                writer.add(records, writer.cursor + taken)
                report(writer.positions)
        if not writer.positions:
            raise InputError(f"{name_of(paths[0])} holds no evaluated position of standard chess.")
        if unusable := writer.cursor - writer.positions:
            note(f"Left out {unusable:,} rows with no legal move in a position of standard chess.")
    return Dataset(location)


def _opened(path: Path) -> tuple[str, Iterator[RowRun]]:
    """What tells the file from others, and its rows."""
    batches, head, rows = _batches(path), [], []
    for batch in batches:
        head.append(batch)
        rows += batch[2]
        if len(rows) >= TELLING_ROWS:
            break
    digest = hashing.of_value(rows[:TELLING_ROWS]) if is_pipe(path) else hashing.of_file(path)
    return digest, chain(head, batches)


def _batches(path: Path) -> Iterator[RowRun]:
    for text in texts(path, ["JSONL"]):
        for first, lines in text.batches:
            for is_filled, alike in groupby(lines, lambda line: bool(line.strip())):
                rows = list(alike)
                if is_filled:
                    text.idle = 0
                    yield text.name, first, rows
                first += len(rows)


def _after(batches: Iterator[RowRun], skipped: int) -> Iterator[RowRun]:
    for name, number, rows in batches:
        if skipped < len(rows):
            yield name, number + skipped, rows[skipped:]
        skipped = max(skipped - len(rows), 0)
