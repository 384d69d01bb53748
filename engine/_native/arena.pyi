from collections.abc import Sequence
from datetime import timedelta
from typing import final

from engine._native.search import Game, Player
from engine.arena import Adjudication, TimeLimit

@final
class Outside:
    """How to run a UCI engine. Without a time limit, silence for `timeout` is a hang."""

    def __new__(
        cls,
        command: Sequence[str],
        options: Sequence[tuple[str, str]],
        *,
        timeout: timedelta,
        depth: int | None = None,
        nodes: int | None = None,
        movetime: timedelta | None = None,
    ) -> Outside: ...

@final
class Labeller:
    """A player that labels each position in which it moves, with up to `lines` scored moves.

    `scale` is the centipawns that training takes for one logit of winning.
    """

    def __new__(cls, player: Player, lines: int, scale: float) -> Labeller: ...

@final
class Played:
    fixture: int
    result: str
    ending: str
    fault: str | None
    plies: int
    last_move: str | None
    movetext: str

    def records(self, id: int, lines: int) -> bytes:
        """What its `Labeller`s found, as the records of the game `id`."""

@final
class Tournament:
    """Games played on background threads. A fixture is (opening, first side is White, seed)."""

    running: bool
    started: int
    finished: int
    moves: list[int]
    simulations: list[int]

    def __new__(
        cls,
        sides: tuple[Player | Labeller | Outside, Player | Labeller | Outside],
        fixtures: Sequence[tuple[Game, bool, int]],
        max_plies: int,
        max_width: int,
        time_limits: Sequence[TimeLimit | None],
        adjudication: Adjudication | None,
    ) -> Tournament: ...
    def place(self, threads: int, width: int) -> None:
        """From now on, keep `width` games going on each of `threads` threads."""

    def next(self, patience: timedelta) -> Played | None:
        """The next game to finish, if one does in time."""

    def stop(self) -> None:
        """Abandon the games in progress, and wait until every thread and engine is gone."""

def usable_cores() -> int:
    """The cores that this process may use, by its affinity and its container's quota."""
