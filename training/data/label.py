"""Labelling: Stockfish's best lines, for its own games or for the positions of a file."""

import math
import os
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

from pydantic import Field, JsonValue, model_validator

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from delegate.runtime.settings import Settings
from engine._native.data import MOST_LINES, StopFlag, Teacher
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.source import Source
from training.data.teachers import Lesson, teach
from training.data.writer import Writer, writing
from training.stockfish import Stockfish, find_stockfish

DEFAULT_POSITIONS = 100_000
DEFAULT_DEPTH = 4
FASTEST_RATE = 2_000
"""Positions a second of one worker, at most: it sizes the disk for a budget in minutes."""


class LabelSettings(Settings):
    positions: int | None = Field(None, ge=1, le=10**12)
    """Stop after the game that reaches this many. Default: 100,000, or all of --source."""
    minutes: float | None = Field(None, gt=0, le=10**6)
    """Stop after this long, counting earlier attempts."""
    source: Path | None = None
    """A PGN or EPD file to label, instead of Stockfish's own games."""
    skip_bad_games: bool = False
    """Leave out the games of --source that are illegal or of a variant, instead of stopping."""
    depth: int | None = Field(None, ge=1, le=100)
    """Search each position to this depth. Default: 4, unless --nodes is given."""
    nodes: int | None = Field(None, ge=1, le=10**12)
    """Search each position for this many nodes."""
    lines: int = Field(8, ge=1, le=MOST_LINES)
    """How many of the best moves get a score (MultiPV)."""
    seed: int = Field(0, ge=0, lt=2**64)
    """Decides Stockfish's own games. Datasets that will be merged need different seeds."""
    opening_plies: int = Field(8, ge=0, le=100)
    """A game opens with up to this many random plies, and at least half as many."""
    play_temperature: float = Field(0.25, ge=0, le=100)
    """In pawns, of the softmax from which the move to play is drawn. 0 plays the best."""
    random_moves: float = Field(0.06, ge=0, le=1)
    """The share of moves that are played at random."""
    option: list[str] = Field(default_factory=list)
    """A UCI option for Stockfish, as NAME=VALUE. May be repeated."""
    workers: int | None = Field(None, ge=1, le=4096)
    """How many copies of Stockfish run. Default: one a core."""
    timeout: float | None = Field(None, gt=0)
    """Seconds after which a search counts as hung. Default: from the depth or nodes."""
    stockfish: str | None = None
    """The program. Default: $DELEGATE_STOCKFISH, then PATH, then /usr/games."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        for option in self.option:
            name, equals, _ = option.partition("=")
            if not equals:
                raise ValueError(f"Write the option {option!r} as NAME=VALUE.")
            if name.strip().lower() in ("multipv", "threads"):
                raise ValueError(f"{name} cannot be set as an option. Use --lines or --workers.")
        return self

    @property
    def search_depth(self) -> int | None:
        return self.depth or (None if self.nodes else DEFAULT_DEPTH)

    @property
    def search_timeout(self) -> float:
        """Over a hundred times what such a search usually takes."""
        by_depth = 0.1 * 1.6**self.search_depth if self.search_depth else math.inf
        by_nodes = self.nodes / 2_000 if self.nodes else math.inf
        return self.timeout or 15 + min(by_depth, by_nodes)

    @property
    def uci_options(self) -> dict[str, str]:
        pairs = (option.partition("=") for option in self.option)
        # The table is cleared for every game, and a shallow search never fills even this.
        shallow = (self.search_depth or 100) <= 6 or (self.nodes or math.inf) <= 5_000
        hash_size = {"Hash": "1" if shallow else "16"}
        return hash_size | {name.strip(): value.strip() for name, _, value in pairs}


def label(location: str, settings: LabelSettings) -> Dataset:
    """Make the dataset at `location`, or continue it, until a budget is spent."""
    wanted = settings.positions
    if not (wanted or settings.minutes or settings.source):
        wanted = DEFAULT_POSITIONS
    source = Source(settings.source, settings.skip_bad_games, wanted) if settings.source else None
    stockfish = find_stockfish(settings.stockfish)
    workers = settings.workers or _cores()
    start = partial(_start_teacher, stockfish, settings)
    expected = source.positions if source else wanted

    with writing(location, _origin(settings, stockfish, source)) as writer:
        seconds = 60 * (settings.minutes or math.inf)
        affordable = writer.positions + max(seconds - writer.seconds, 0) * workers * FASTEST_RATE
        if math.isfinite(largest := min(expected or math.inf, affordable)):
            writer.require_room(int(largest))
        if writer.positions < (wanted or math.inf) and writer.seconds < seconds:
            if writer.positions:
                note(f"Continuing {location} from {writer.positions:,} positions.")
            lessons = (
                source.lessons(writer.cursor) if source else _own_games(settings, writer.cursor)
            )
            with closing(teach(lessons, start, workers)) as games:
                _collect(games, writer, wanted, seconds, expected)
        if not writer.positions:
            raise InputError(
                f"{settings.source or location}: no position had a move to label. "
                "Give games with moves, or positions that are not mate or stalemate."
            )
    return Dataset(location)


def _collect(
    games: Iterator[bytes], writer: Writer, wanted: int | None, seconds: float, expected: int | None
) -> None:
    """Store games until either budget is spent."""
    timed = math.isfinite(seconds)
    title, total = ("Labelling (seconds)", seconds) if timed else ("Labelling", expected)
    first, began = writer.positions, writer.seconds
    with progress(title, total, began if timed else first) as report:
        for records in games:
            writer.add(records, writer.cursor + 1)
            positions, now = writer.positions, writer.seconds
            rate = f"{(positions - first) / (now - began):,.0f} positions/s"
            report(*((now, f"{positions:,} so far, {rate}") if timed else (positions, rate)))
            if positions >= (wanted or math.inf) or (positions and now >= seconds):
                return


def _own_games(settings: LabelSettings, first: int) -> Iterator[Lesson]:
    for number in count(first):
        yield partial(
            Teacher.play,
            seed=settings.seed,
            number=number,
            opening=(settings.opening_plies // 2, settings.opening_plies),
            temperature=100 * settings.play_temperature,
            random_moves=settings.random_moves,
        )


def _start_teacher(stockfish: Stockfish, settings: LabelSettings, stop: StopFlag) -> Teacher:
    return Teacher(
        [str(stockfish.path)],
        list(settings.uci_options.items()),
        depth=settings.search_depth,
        nodes=settings.nodes,
        lines=settings.lines,
        timeout=settings.search_timeout,
        stop=stop,
    )


def _origin(settings: LabelSettings, stockfish: Stockfish, source: Source | None) -> Origin:
    recipe: dict[str, JsonValue] = {
        "engine": stockfish.name,
        "engine_sha256": stockfish.sha256,
        "depth": settings.search_depth,
        "nodes": settings.nodes,
        "options": dict(settings.uci_options),
    }
    if source:
        recipe |= {"source": source.path.name, "source_sha256": source.sha256}
    else:
        of_games = {"seed", "opening_plies", "play_temperature", "random_moves"}
        recipe |= settings.model_dump(include=of_games)
    return Origin(kind="label", lines=settings.lines, recipe=recipe)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
