"""The settings of labelling and of importing, apart so that neither loads the other's libraries."""

import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from delegate.runtime.settings import Formerly, Settings
from engine._native.data import MOST_LINES

DEFAULT_POSITIONS = 100_000
DEFAULT_DEPTH = 2
OF_OWN_GAMES = {"seed", "opening_plies", "play_temperature", "random_moves", "comebacks"}
"""The settings that shape Stockfish's own games, and so mean nothing beside a source."""
OF_THE_PLAYER = {"player_sims", "label_share"}

_SECONDS_TO_ASK, _SECONDS_AT_DEPTH_4 = 0.00035, 0.0012
_COST_PER_DEPTH, _NODES_A_SECOND = 1.9, 500_000


class LabelSettings(Settings):
    positions: int | None = Field(None, ge=1, le=10**12)
    """Stop after the game that reaches this many. Default: 100,000, or all of --source."""
    minutes: float | None = Field(None, gt=0, le=10**6)
    """Stop after this long, counting earlier attempts."""
    source: Path | None = None
    """PGN or EPD to label in place of Stockfish's own games: a file, packed or not, or -."""
    skip_bad_games: bool = False
    """Leave out the games of --source that are illegal or of a variant, instead of stopping."""
    depth: int | None = Field(None, ge=1, le=100)
    """Search each position to this depth. Default: 2, unless --nodes is given."""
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
    comebacks: Annotated[float, Formerly(0.0)] = Field(0.7, ge=0, le=1)
    """The share of games in which a side that is well ahead grows careless, to keep them close."""
    player: Annotated[str | None, Formerly(None)] = Field(None, min_length=1)
    """A sparse network that makes most of the moves, unlabelled, for labels from more games."""
    player_sims: Annotated[int, Formerly(10)] = Field(10, ge=1, le=100_000)
    """Simulations for each move of --player."""
    label_share: Annotated[float, Formerly(0.25)] = Field(0.25, ge=0.001, le=1)
    """With --player, the share of positions that get a label."""
    calibrate: Annotated[bool, Formerly(False)] = True
    """Convert the scores of another engine or version to the centipawns of Stockfish 15.1."""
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
            if name.strip().lower() == "uci_chess960":
                raise ValueError(f"{name} cannot be set: only standard chess is supported.")
        return self

    @model_validator(mode="after")
    def _have_one_kind_of_games(self) -> Self:
        if self.player and self.source:
            raise ValueError("A source has its own moves, so a player would make none. Give one.")
        return self

    @property
    def wanted_positions(self) -> int | None:
        return self.positions or (None if self.minutes or self.source else DEFAULT_POSITIONS)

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
    def likely_rate(self) -> float:
        """Positions a second of one worker on a laptop core. Expect it to be off by 2."""
        growth = _COST_PER_DEPTH ** ((self.search_depth or math.inf) - 4)
        by_depth = _SECONDS_AT_DEPTH_4 * growth * self.lines / 8
        by_nodes = self.nodes / _NODES_A_SECOND if self.nodes else math.inf
        return 1 / (_SECONDS_TO_ASK + min(by_depth, by_nodes))

    @property
    def uci_options(self) -> dict[str, str]:
        pairs = (option.partition("=") for option in self.option)
        # The table is cleared for every game, and a shallow search never fills even this.
        shallow = (self.search_depth or 100) <= 6 or (self.nodes or math.inf) <= 5_000
        hash_size = {"Hash": "1" if shallow else "16"}
        return hash_size | {name.strip(): value.strip() for name, _, value in pairs}


class ImportSettings(Settings):
    max_positions: int | None = Field(None, ge=1)
    """Stop before the game that would go past this many positions."""
    temperature: float | None = Field(None, gt=0, le=100)
    """In pawns, of the stored probabilities. Needed for arrays that do not say."""
