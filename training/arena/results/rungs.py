"""The names of the ladder's rungs: a `UCI_Elo` such as 1800, or `nodes=4000` at full strength."""

from typing import Annotated, TypeAlias

from pydantic import BeforeValidator

Rung: TypeAlias = int | str

NODE_RUNGS = {f"nodes={500 << doublings}": 500 << doublings for doublings in range(14)}
"""Each with its nodes a move, weakest first. The first is a little above the origin,
and the last takes seconds over a move."""


def parse_rung(text: Rung) -> Rung:
    if not isinstance(text, str) or text in NODE_RUNGS:
        return text
    if not text.isdecimal():
        first, second, *_, last = NODE_RUNGS
        raise ValueError(
            f"{text[:40]!r} is not a rung. Give a UCI_Elo, or one of {first}, {second} and so on, "
            f"doubling up to {last}."
        )
    return int(text)


RungSetting: TypeAlias = Annotated[Rung, BeforeValidator(parse_rung)]


def rung_name(rung: Rung) -> str:
    return f"{NODE_RUNGS[rung]:,} nodes" if isinstance(rung, str) else f"UCI_Elo {rung}"


def uci_elo_of(rung: Rung) -> int | None:
    return None if isinstance(rung, str) else rung


def nodes_of(rung: Rung) -> int | None:
    return NODE_RUNGS[rung] if isinstance(rung, str) else None
