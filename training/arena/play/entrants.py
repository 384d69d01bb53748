"""A PLAYER with its settings, checked and ready to play."""

import functools
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from delegate.runtime import hashing
from engine._native.arena import Labeller, Outside
from engine._native.data import EngineInfo, probe_engine
from engine.arena import MoveTime, TimeLimit
from engine.search import Player
from training import code
from training.arena.play.handicap import depth_for
from training.arena.play.revisions import commit_at, split_revision, uci_command
from training.arena.play.side import SideSettings
from training.arena.results.rungs import NODE_RUNGS, Rung, rung_name
from training.cluster import PackedPlayer
from training.players import (
    OwnPlayer,
    PlayerSettings,
    StockfishPlayer,
    UciPlayer,
    resolve,
    resolve_own,
)
from training.programs import SCRIPT_SUFFIXES, option_files, program_digest
from training.stockfish import SECONDS_TO_START, Stockfish, find_stockfish

stockfish_at = functools.cache(find_stockfish)

Recreate = Callable[[bool], "Entrant"]
"""Makes the same entrant on another machine, given whether that has a GPU. It can be pickled."""


@dataclass(frozen=True)
class Entrant:
    name: str
    setup: str
    """All that decides how it plays: what it is, by hash, and its settings."""
    native: Player | Labeller | Outside
    sims: int | None = None
    """Simulations a move, where that is what limits our own search."""
    device: str | None = None
    """Where its batches go, if it is a network that takes batches."""
    cores: int = 1
    time_limit: TimeLimit | None = None
    tc: str | None = None
    """Its clock, as PGN writes it."""
    recreate: Recreate | None = None


def enter(text: str, settings: SideSettings, stockfish: str | None = None) -> Entrant:
    """The entrant that a PLAYER names. `stockfish` is the program behind `stockfish:ELO`."""
    if split_revision(text)[1] is not None:
        return _over_uci(text, settings)
    match resolve(text, settings.searching):
        case OwnPlayer() as own:
            return own_entrant(own, settings)
        case StockfishPlayer(elo=uci_elo):
            return anchor(stockfish_at(stockfish), uci_elo, settings)
        case UciPlayer(name=name, command=command):
            return _engine(name, command, settings)


def enter_both(
    sides: Sequence[tuple[str, SideSettings]], stockfish: str | None = None
) -> list[Entrant]:
    """Against another commit, our own search goes over UCI too, so that both pay for that."""
    has_revision = any(split_revision(text)[1] is not None for text, _ in sides)
    return [
        _over_uci(text, side)
        if has_revision and not text.startswith(("stockfish:", "uci:"))
        else enter(text, side, stockfish)
        for text, side in sides
    ]


def _over_uci(text: str, side: SideSettings) -> Entrant:
    player, revision = split_revision(text)
    commit = None if revision is None else commit_at(revision)
    # A study's settings are all filled in, so there only those that differ count as given.
    is_filled = PlayerSettings.model_fields.keys() <= side.model_fields_set
    given = side.model_dump(
        include=set(PlayerSettings.model_fields), exclude_unset=True, exclude_defaults=is_filled
    )
    weights = player
    if player not in ("default", "material") or not commit:
        own = resolve_own(player, PlayerSettings())
        weights = identity(own.network, own.digest or "")
        player = player if player in ("default", "material") else str(own.checkpoint)
    command = uci_command(player, commit, PlayerSettings(**given))
    made_by = f"commit={commit}" if commit else f"code={code.of_playing()}"
    what = " ".join([weights, "over UCI", made_by, *command[6:]])
    entrant = _outside(text, what, command, _probe(tuple(command)), side)
    return replace(entrant, cores=max(entrant.cores, side.search_threads))


def anchor(stockfish: Stockfish, uci_elo: int, settings: SideSettings | None = None) -> Entrant:
    """Stockfish at `uci_elo`. Unless it is given a clock, it is as strong on any machine."""
    settings = settings or SideSettings()
    depth = depth_for(stockfish, uci_elo)
    weakened = {
        "option": ["UCI_LimitStrength=true", f"UCI_Elo={uci_elo}", *settings.option],
        "depth": settings.depth or (None if settings.tc else depth),
        "movetime": None,
    }
    entrant = _outside(
        f"stockfish:{uci_elo}",
        identity(stockfish.name, stockfish.sha256),
        [str(stockfish.path)],
        stockfish.engine,
        settings.model_copy(update=weakened),
    )
    recreate = functools.partial(_recreate_anchor, stockfish.setting, uci_elo, settings)
    return replace(entrant, recreate=recreate)


def _recreate_anchor(
    stockfish: str | None, uci_elo: int, settings: SideSettings, _: bool
) -> Entrant:
    return anchor(stockfish_at(stockfish), uci_elo, settings)


def rung_entrant(stockfish: Stockfish, rung: Rung) -> Entrant:
    if isinstance(rung, int):
        return anchor(stockfish, rung)
    entrant = _outside(
        f"{stockfish.name} at {rung_name(rung)}",
        identity(stockfish.name, stockfish.sha256),
        [str(stockfish.path)],
        stockfish.engine,
        SideSettings(sims=NODE_RUNGS[rung]),
    )
    return replace(entrant, recreate=functools.partial(_recreate_rung, stockfish.setting, rung))


def _recreate_rung(stockfish: str | None, rung: Rung, _: bool) -> Entrant:
    return rung_entrant(stockfish_at(stockfish), rung)


def identity(name: str, sha256: str) -> str:
    return f"{name} sha256={sha256[:16]}"


def program_identity(command: Sequence[str], options: Sequence[str] = ()) -> str:
    """What an engine calls itself, and the hash of its program and of the files that it names."""
    known = identity(_probe(tuple(command)).name, program_digest(command, options))
    if not any(Path(word).name == "delegate" for word in command):
        return known
    from training.networks.runs import SHIPPED

    # `delegate uci` runs this project's code, and may play the network that is part of it.
    return f"{known} code={code.of_playing()} default={program_digest([str(SHIPPED)])[:8]}"


def outside_identity(text: str, settings: SideSettings, stockfish: str | None = None) -> str:
    """Of `stockfish:ELO` or `uci:COMMAND`. The files are read again at each call."""
    player = resolve(text, PlayerSettings())
    if isinstance(player, UciPlayer):
        return program_identity(player.command, settings.option)
    return program_identity([str(stockfish_at(stockfish).path)], settings.option)


def own_entrant(player: OwnPlayer, side: SideSettings) -> Entrant:
    settings = player.settings
    changed = settings.model_dump(exclude_defaults=True, exclude={"device"})
    # Defaults are hashed too, so that a changed default makes a different player.
    every = hashing.of_text(settings.model_dump_json(exclude={"device"}))
    hashes = {"settings": every[:8], "code": code.of_playing()}
    what = identity(player.network, player.digest) if player.digest else player.network
    return Entrant(
        player.name,
        " ".join([what, *_assignments(side.limits() | changed | hashes)]),
        player.native,
        sims=side.sims if side.limit == "sims" else None,
        device=settings.device if player.native.batched else None,
        cores=settings.search_threads,
        time_limit=side.time_limit(),
        tc=side.tc,
        recreate=functools.partial(_unpacked, PackedPlayer.of(player), side),
    )


def _unpacked(packed: PackedPlayer, side: SideSettings, has_gpu: bool) -> Entrant:
    return own_entrant((packed if has_gpu else packed.on("cpu")).unpack(), side)


def _engine(name: str, command: Sequence[str], settings: SideSettings) -> Entrant:
    what = f"{program_identity(command)} {shlex.join(command[1:])}"
    entrant = _outside(name, what, command, _probe(tuple(command)), settings)
    anywhere = [_from_any_folder(word) for word in command]
    return replace(entrant, recreate=lambda _: _engine(name, anywhere, settings))


def _from_any_folder(word: str) -> str:
    is_path = (os.sep in word or word.endswith(SCRIPT_SUFFIXES)) and os.path.isfile(word)  # noqa: PTH113
    return str(Path(word).absolute()) if is_path else word


@functools.cache
def _probe(command: tuple[str, ...]) -> EngineInfo:
    return probe_engine(list(command), SECONDS_TO_START)


def _outside(
    name: str, what: str, command: Sequence[str], engine: EngineInfo, side: SideSettings
) -> Entrant:
    values = {key.strip(): value.strip() for key, value in (o.split("=", 1) for o in side.option)}
    engine.require_options(values)
    time_limit = side.time_limit()
    nodes = None if side.depth or time_limit else side.sims
    native = Outside(
        command,
        list(values.items()),
        timeout=timedelta(seconds=side.hang_seconds),
        depth=side.depth,
        nodes=nodes,
        movetime=time_limit.time if isinstance(time_limit, MoveTime) else None,
    )
    limits = {"depth": side.depth, "nodes": nodes, **(side.limits() if time_limit else {})}
    files = [f"{key}:sha256={digest}" for key, digest in option_files(side.option).items()]
    setup = " ".join([what.strip(), *_assignments(limits), *_assignments(values), *files])
    threads = {key.lower(): value for key, value in values.items()}.get("threads", "")
    cores = max(int(threads), 1) if threads.isdecimal() else 1
    return Entrant(name, setup, native, cores=cores, time_limit=time_limit, tc=side.tc)


def _assignments(values: Mapping[str, object]) -> list[str]:
    return [f"{key}={value}" for key, value in values.items() if value is not None]
