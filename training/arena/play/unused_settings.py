"""Settings that do nothing for a player. Refusing them keeps a result from misleading."""

from collections.abc import Iterable, Sequence

from delegate.runtime.errors import InputError
from engine.search import Player
from engine.settings import sparse_only, tuned_constants
from training.arena.play.entrants import Entrant
from training.arena.play.side import SideSettings
from training.players import PlayerSettings

Sides = Sequence[tuple[str, SideSettings]]
"""Each PLAYER, with its settings."""

_LIMITS = ("tc", "movetime", "depth", "sims")
_OF_CLOCKS = {name for name, mark in tuned_constants().items() if mark.on_a_clock}
_OF_OUR_SEARCH = {*PlayerSettings.model_fields} - {*_LIMITS} - _OF_CLOCKS
_OF_OUTSIDE_ENGINES = {"depth", "option", "hang_seconds"}
_OF_RESNETS = {"int8", "leaves", "batch", "cache"}
_OF_THE_MACHINE = {"device", "hang_seconds", "time_margin"}
"""These may be given to both sides, whoever plays."""


def unused_setting(sides: Sides, shared: SideSettings, registered: bool = False) -> str | None:
    """The error for a side's own setting that it ignores, or a shared one that all sides ignore.

    A `registered` study holds the search's defaults of its day, which nobody asked for.
    """
    for text, side in sides:
        if unused := _differing(side, shared) - _used(text, side):
            return f"{_makes_no_use(text, side, unused)} Remove that."
    used = _OF_THE_MACHINE.union(*(_used(text, side) for text, side in sides))
    if registered:
        used |= _OF_OUR_SEARCH | _OF_CLOCKS
    if unused := _differing(shared, SideSettings()) - used:
        uses = dict.fromkeys(_makes_no_use(text, side, unused) for text, side in sides)
        return " ".join([*uses, "Remove that."])
    return None


def refuse_unused_settings(
    sides: Sides, shared: SideSettings, entrants: Sequence[Entrant], registered: bool = False
) -> None:
    """Also refuses a side's setting for the other family, known once its network is loaded."""
    if reason := unused_setting(sides, shared, registered):
        raise InputError(reason)
    for (text, side), entrant in zip(sides, entrants, strict=True):
        foreign = (
            of_the_other_family(entrant.native) if isinstance(entrant.native, Player) else set()
        )
        if unused := _differing(side, shared) & foreign:
            raise InputError(f"{_makes_no_use(text, side, unused)} Remove that.")


def of_the_other_family(player: Player) -> set[str]:
    return sparse_only() if player.batched else _OF_RESNETS


def one_sided_limits(sides: Sides, shared: SideSettings) -> list[str]:
    """A sentence for each limit that was given to both sides, and that only one of them uses."""
    sentences = []
    for key in _LIMITS:
        free = [number for number, each in enumerate(sides) if key not in _used(*each)]
        if key in shared.model_fields_set and len(free) == 1:
            (text, side), (limited, _) = sides[free[0]], sides[1 - free[0]]
            limit = _limit_of(text, side)
            own = f"{limit}={getattr(side, limit)}" if limit else "a depth that suits its Elo"
            sentences.append(f"--{key} limits only {limited}, not {text}, which has {own}.")
    return sentences


def _differing(side: SideSettings, shared: SideSettings) -> set[str]:
    return {key for key, value in side if value != getattr(shared, key)}


def _limit_of(text: str, side: SideSettings) -> str | None:
    """The setting that ends a player's search. An outside engine may have a `depth` as well."""
    if text.startswith("stockfish:"):
        return "tc" if side.tc else "depth" if side.depth else None
    if text.startswith("uci:") and side.depth and side.limit == "sims":
        return "depth"
    return side.limit


def _used(text: str, side: SideSettings) -> set[str]:
    used = set(_OF_OUTSIDE_ENGINES if text.startswith(("stockfish:", "uci:")) else _OF_OUR_SEARCH)
    if limit := _limit_of(text, side):
        used.add(limit)
    if limit in ("tc", "movetime"):
        used.add("time_margin")
    if limit == "tc" and not text.startswith(("stockfish:", "uci:")):
        used |= _OF_CLOCKS
    return used


def _makes_no_use(text: str, side: SideSettings, unused: Iterable[str]) -> str:
    names, beside = sorted(unused), ""
    if {"sims", "movetime"} & {*names} and not text.startswith("stockfish:"):
        beside = f" beside {_limit_of(text, side)}"
    return f"{text} makes no use of {' or '.join(names)}{beside}."
