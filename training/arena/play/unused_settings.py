"""Settings that do nothing for a player. Refusing them keeps a result from misleading."""

from collections.abc import Iterable, Sequence

from delegate.runtime.errors import InputError
from engine.search import Player
from training.arena.play.entrants import Entrant, SideSettings
from training.players import PlayerSettings

Sides = Sequence[tuple[str, SideSettings]]
"""Each PLAYER, with its settings."""

_OF_OUR_SEARCH = {*PlayerSettings.model_fields}
_OF_OUTSIDE_ENGINES = {*SideSettings.model_fields} - _OF_OUR_SEARCH
_OF_RESNETS, _OF_SPARSE_NETWORKS = {"int8", "leaves", "batch", "cache"}, {"settle"}
_OF_THE_MACHINE = {"device", "hang_seconds"}
"""These may be given to both sides, whoever plays."""


def unused_setting(sides: Sides, shared: SideSettings) -> str | None:
    """The error for a side's own setting that it ignores, or a shared one that all sides ignore."""
    for text, side in sides:
        if unused := _differing(side, shared) - _used(text, side):
            return f"{_makes_no_use(text, side, unused)} Remove that."
    used = _OF_THE_MACHINE.union(*(_used(text, side) for text, side in sides))
    if unused := _differing(shared, SideSettings()) - used:
        uses = dict.fromkeys(_makes_no_use(text, side, unused) for text, side in sides)
        return " ".join([*uses, "Remove that."])
    return None


def refuse_unused_settings(sides: Sides, shared: SideSettings, entrants: Sequence[Entrant]) -> None:
    """Also refuses a side's setting for the other family, known once its network is loaded."""
    if reason := unused_setting(sides, shared):
        raise InputError(reason)
    for (text, side), entrant in zip(sides, entrants, strict=True):
        if isinstance(entrant.native, Player):
            foreign = _OF_SPARSE_NETWORKS if entrant.native.batched else _OF_RESNETS
            if unused := _differing(side, shared) & foreign:
                raise InputError(f"{_makes_no_use(text, side, unused)} Remove that.")


def _differing(side: SideSettings, shared: SideSettings) -> set[str]:
    return {key for key, value in side if value != getattr(shared, key)}


def _used(text: str, side: SideSettings) -> set[str]:
    if text.startswith("stockfish:"):
        return _OF_OUTSIDE_ENGINES
    if text.startswith("uci:"):
        return _OF_OUTSIDE_ENGINES | {"movetime" if side.depth or side.movetime else "sims"}
    return _OF_OUR_SEARCH - {"sims"} if side.movetime else _OF_OUR_SEARCH


def _makes_no_use(text: str, side: SideSettings, unused: Iterable[str]) -> str:
    names, beside = sorted(unused), ""
    if "sims" in names and not text.startswith("stockfish:"):
        beside = " beside movetime" if side.movetime else " beside depth"
    return f"{text} makes no use of {' or '.join(names)}{beside}."
