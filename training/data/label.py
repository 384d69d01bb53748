"""Labelling: Stockfish's best lines, for its own games or for the positions of a file."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count

from pydantic import JsonValue

from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from engine._native.arena import usable_cores
from engine._native.data import StopFlag, Teacher
from training import code
from training.cluster import PackedPlayer, chess_pool
from training.data import scales
from training.data.dataset import Dataset
from training.data.manifest import Origin
from training.data.settings import OF_OWN_GAMES, OF_THE_PLAYER, LabelSettings
from training.data.source import SourceFile
from training.data.teachers import Lesson, Teaching
from training.data.writer import Writer, writing
from training.players import OwnPlayer, PlayerSettings, resolve_own
from training.programs import option_files
from training.stockfish import Stockfish, find_stockfish, locate_stockfish

__all__ = ["LabelSettings", "label"]

GAMES_TOGETHER = 16
"""Of a player, which have few labels each. Clearing Stockfish's memory costs several."""


def label(location: str, settings: LabelSettings, cluster: str | None = None) -> Dataset:
    """Make the dataset at `location`, or continue it, until a budget is spent.

    It is the same dataset whether this machine or a `cluster` labels it.
    """
    wanted = settings.wanted_positions
    source = (
        SourceFile(settings.source, settings.skip_bad_games, wanted) if settings.source else None
    )
    stockfish = find_stockfish(settings.stockfish)
    stockfish.engine.require_options(settings.uci_options)
    pupil = _pupil(settings)
    packed = PackedPlayer.of(pupil) if pupil else None
    factor = scales.factor_for(stockfish, settings.uci_options) if settings.calibrate else 1
    start = partial(Teaching, partial(_start_teacher, stockfish.setting, settings, packed, factor))
    programs = partial(_programs, stockfish.setting)
    expected = source.positions if source else wanted
    files = {f"file of {name}": digest for name, digest in option_files(settings.option).items()}
    made_by = {"code": code.of_labelling(), "program": stockfish.sha256, **files}

    with (
        chess_pool(cluster, settings.workers or usable_cores(), programs=programs) as pool,
        writing(location, _origin(settings, stockfish, source, pupil, factor), made_by) as writer,
    ):
        seconds = 60 * (settings.minutes or math.inf)
        rate = pool.slots * settings.likely_rate
        affordable = writer.positions + max(seconds - writer.seconds, 0) * rate
        if math.isfinite(largest := min(expected or math.inf, affordable)):
            writer.require_room(int(largest))
        if writer.positions < (wanted or math.inf) and writer.seconds < seconds:
            if writer.positions:
                note(f"Continuing {location} from {writer.positions:,} positions.")
            lessons = (
                source.lessons(writer.cursor) if source else _own_games(settings, writer.cursor)
            )
            with closing(pool.map(start, lessons)) as games:
                _collect(games, source, writer, wanted, seconds, expected)
        if not writer.positions:
            raise InputError(
                f"{settings.source or location}: no position had a move to label. "
                "Give games with moves, or positions that are not mate or stalemate."
            )
    return Dataset(location)


def _collect(
    games: Iterator[bytes],
    source: SourceFile | None,
    writer: Writer,
    wanted: int | None,
    seconds: float,
    expected: int | None,
) -> None:
    """Store games until either budget is spent."""
    timed = math.isfinite(seconds)
    title, total = ("Labelling (seconds)", seconds) if timed else ("Labelling", expected)
    first, began = writer.positions, writer.seconds
    with progress(title, total, began if timed else first) as report:
        for records in games:
            writer.add(records, writer.cursor + (source.step() if source else 1))
            positions, now = writer.positions, writer.seconds
            rate = f"{(positions - first) / (now - began):,.0f} positions/s"
            report(*((now, f"{positions:,} so far, {rate}") if timed else (positions, rate)))
            if positions >= (wanted or math.inf) or (positions and now >= seconds):
                return


def _own_games(settings: LabelSettings, first: int) -> Iterator[Lesson]:
    together = GAMES_TOGETHER if settings.player else 1
    for number in count(first * together, together):
        numbers = range(number, number + together)
        yield partial(Teacher.play, seed=settings.seed, numbers=numbers, variety=settings)


def _pupil(settings: LabelSettings) -> OwnPlayer | None:
    if settings.player is None:
        return None
    pupil = resolve_own(settings.player, PlayerSettings(sims=settings.player_sims))
    if pupil.native.batched:
        raise InputError(
            f"{settings.player} is a {pupil.network}, whose move would cost more than a label. "
            "Name a sparse network, or leave --player out."
        )
    return pupil


def _start_teacher(
    stockfish: str | None,
    settings: LabelSettings,
    pupil: PackedPlayer | None,
    factor: float,
    stop: StopFlag,
) -> Teacher:
    return Teacher(
        [str(locate_stockfish(stockfish))],
        list(settings.uci_options.items()),
        depth=settings.search_depth,
        nodes=settings.nodes,
        lines=settings.lines,
        timeout=settings.search_timeout,
        stop=stop,
        factor=factor,
        pupil=pupil.unpack().native if pupil else None,
    )


def _programs(stockfish: str | None) -> dict[str, str]:
    found = find_stockfish(stockfish)
    return {"Stockfish": f"{found.name} sha256={found.sha256[:16]}"}


def _origin(
    settings: LabelSettings,
    stockfish: Stockfish,
    source: SourceFile | None,
    pupil: OwnPlayer | None,
    factor: float,
) -> Origin:
    recipe: dict[str, JsonValue] = {
        "engine": stockfish.name,
        "engine_sha256": hashing.of_path(stockfish.path),
        "depth": settings.search_depth,
        "nodes": settings.nodes,
        "options": dict(settings.uci_options),
    }
    if source:
        recipe |= {"source": source.name, "source_sha256": source.sha256}
    else:
        recipe |= settings.model_dump(include=OF_OWN_GAMES)
        if not settings.comebacks:
            # Older datasets lack this key, and can be continued only if the recipe matches.
            del recipe["comebacks"]
    if settings.calibrate and stockfish.name != scales.REFERENCE:
        recipe[scales.FACTOR] = factor
    if pupil:
        recipe |= {"player": pupil.digest or pupil.name}
        recipe |= settings.model_dump(include=OF_THE_PLAYER)
    return Origin(kind="label", lines=settings.lines, recipe=recipe)
