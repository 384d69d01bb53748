"""Settings that do nothing for a player. They are refused, lest a result pass for their effect."""

from collections.abc import Iterable, Sequence

from delegate.runtime.errors import InputError
from engine.search import Player
from training.arena.entrants import Entrant, SideSettings
from training.players import PlayerSettings

Sides = Sequence[tuple[str, SideSettings]]
"""Each PLAYER, with its settings."""

_OF_OUR_SEARCH = {*PlayerSettings.model_fields}
_OF_OUTSIDE_ENGINES = {*SideSettings.model_fields} - _OF_OUR_SEARCH
_OF_RESNETS, _OF_SPARSE_NETWORKS = {"int8", "leaves", "batch", "cache"}, {"settle"}
_OF_THE_MACHINE = {"device", "hang_seconds"}
"""These may be given to both sides, whoever plays."""


def idle_setting(sides: Sides, shared: SideSettings) -> str | None:
    """Says which does nothing, if any: one side's own, or a shared one that no side heeds."""
    for text, side in sides:
        if idle := _own(side, shared) - _heeded(text, side):
            return f"{_makes_no_use(text, side, idle)} Remove that."
    heeded = _OF_THE_MACHINE.union(*(_heeded(text, side) for text, side in sides))
    if idle := _own(shared, SideSettings()) - heeded:
        uses = dict.fromkeys(_makes_no_use(text, side, idle) for text, side in sides)
        return " ".join([*uses, "Remove that."])
    return None


def require_heeded(sides: Sides, shared: SideSettings, entrants: Sequence[Entrant]) -> None:
    """Also refuses a side's setting for the other family, known once its network is loaded."""
    if reason := idle_setting(sides, shared):
        raise InputError(reason)
    for (text, side), entrant in zip(sides, entrants, strict=True):
        if isinstance(entrant.native, Player):
            foreign = _OF_SPARSE_NETWORKS if entrant.native.batched else _OF_RESNETS
            if idle := _own(side, shared) & foreign:
                raise InputError(f"{_makes_no_use(text, side, idle)} Remove that.")


def _own(side: SideSettings, shared: SideSettings) -> set[str]:
    return {key for key, value in side if value != getattr(shared, key)}


def _heeded(text: str, side: SideSettings) -> set[str]:
    if text.startswith("stockfish:"):
        return _OF_OUTSIDE_ENGINES
    if text.startswith("uci:"):
        return _OF_OUTSIDE_ENGINES | {"movetime" if side.depth or side.movetime else "sims"}
    return _OF_OUR_SEARCH - {"sims"} if side.movetime else _OF_OUR_SEARCH


def _makes_no_use(text: str, side: SideSettings, idle: Iterable[str]) -> str:
    names, beside = sorted(idle), ""
    if "sims" in names and not text.startswith("stockfish:"):
        beside = " beside movetime" if side.movetime else " beside depth"
    return f"{text} makes no use of {' or '.join(names)}{beside}."
