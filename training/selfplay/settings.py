"""The settings of self-play, and those that follow from them for each of its stages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from delegate.runtime.errors import InputError
from delegate.runtime.hashing import seed_from
from delegate.runtime.settings import former_values, validated
from engine._native.data import MOST_LINES
from engine.settings import SearchSettings
from training.arena.match import MatchSettings
from training.arena.play.side import SideSettings
from training.arena.rate import RateSettings
from training.networks.checkpoint import Checkpoint
from training.players import PlayerSettings
from training.trainer.settings import TrainSettings

FINE_TUNING = 0.2
"""The share of its family's usual learning rate at which a champion is trained further."""
UNITS = ("temperature", "value_scale")
"""What a score means to a network. A candidate keeps those of the first champion."""

_EXPLORATION = {"noise", "noise_alpha", "temperature", "temperature_plies"}
_NOT_FOR_TRAIN = ("network", "init_from", "seed", "epochs", "lr", "device", "validation")


class SelfplaySettings(PlayerSettings):
    model_config = ConfigDict(title="Self-play")

    rounds: int = Field(5, ge=1, le=9_999)
    """Rounds of games, training and a gate. A larger number later goes on from there."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Decides the games, the order of the data and the gates' openings."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Threads that play. By default a short measurement chooses."""

    games: int = Field(1000, ge=2, le=1_000_000)
    """Games that the champion plays against itself in each round."""
    noise: float = Field(0.25, ge=0, le=1)
    """In those games, the share of Dirichlet noise in the root's priors."""
    temperature: float = Field(1.0, ge=0, le=100)
    """In those games, draw the move by visits to the power of 1 / temperature."""
    opening_plies: int = Field(8, ge=0, le=100)
    """Those games open with up to this many random plies, and at least half as many."""
    lines: int = Field(8, ge=1, le=MOST_LINES)
    """How many of the most visited moves get a score."""
    max_plies: int = Field(400, ge=1, le=20_000)
    """Plies after the opening at which any game is cut off."""

    window: int = Field(4, ge=1, le=9_999)
    """A candidate learns from the games of this many rounds, the latest ones."""
    teacher: str | None = Field(None, min_length=1)
    """A dataset to mix in. Each round draws its own sample."""
    teacher_share: float = Field(0.25, gt=0, lt=1)
    """The teacher's share of what a candidate learns from, if it has that many positions."""
    epochs: int = Field(2, ge=1, le=100_000)
    """A candidate's passes over the window."""
    lr: float | None = Field(None, gt=0, le=1e30)
    """The peak learning rate. By default a fifth of what `train` takes for this family."""
    train: list[str] = Field(default_factory=list)
    """Another setting of `train`, as KEY=VALUE, like batch_size=256. Repeatable."""

    elo0: float = Field(0, ge=0, le=200)
    """The gate promotes a candidate with this lead 5% of the time."""
    elo1: float = Field(30, ge=0, le=200)
    """With this lead, and no cap on games, it does so 95% of the time."""
    gate_games: int = Field(1200, ge=2, le=200_000, multiple_of=2)
    """A gate that is undecided after this many games keeps the champion."""
    gate_sims: int | None = Field(None, ge=1, le=10**9)
    """Simulations a move in gates and ratings. By default as in the games."""
    book: Path | None = None
    """Openings for gates and ratings, as EPD or PGN. By default our own balanced book."""

    rating_games: int = Field(100, ge=0, le=200_000, multiple_of=2)
    """Games that each champion plays against Stockfish. With 0, none is rated."""
    anchor: int | None = None
    """Rate against this UCI_Elo alone, at its label. By default against the ladder."""
    stockfish: str | None = None
    """The Stockfish program. By default the one that is installed."""

    @field_validator("train")
    @classmethod
    def _are_settings_of_train(cls, assignments: list[str]) -> list[str]:
        values = _assigned(assignments)
        if taken := [key for key in _NOT_FOR_TRAIN if key in values]:
            raise ValueError(f"{taken[0]} is for self-play to set. Use its own setting, if any.")
        try:
            validated(TrainSettings, values, "as a setting of train").require_effective()
        except InputError as error:
            raise ValueError(str(error)) from error
        return assignments

    @model_validator(mode="after")
    def _make_sense_together(self) -> Self:
        if self.elo0 >= self.elo1:
            raise ValueError(f"elo0 ({self.elo0:g}) must be below elo1 ({self.elo1:g}).")
        if not (self.noise or self.opening_plies or (self.temperature and self.temperature_plies)):
            raise ValueError(
                "Every game would be the same. Allow some noise, temperature or opening plies."
            )
        if not self.teacher and "teacher_share" in self.model_dump(exclude_defaults=True):
            raise ValueError("teacher_share has no effect without a teacher. Name a dataset.")
        return self

    def competitor(self) -> SideSettings:
        """How a network searches when it is measured: for the best move, and nothing else."""
        search = self.searching.model_dump(exclude=_EXPLORATION)
        limit = {"sims": self.gate_sims, "movetime": None} if self.gate_sims else {}
        return SideSettings.model_validate(search | limit)

    def games_recipe(self) -> dict[str, object]:
        """All that decides the games, but for the network and the seed."""
        own = {"opening_plies", "max_plies", "int8"}
        recipe = self.model_dump(include={*SearchSettings.model_fields, *own})
        # Games that are older than a setting do not name it. All of them name `settle`.
        older = former_values(SearchSettings).items()
        unnamed = {key for key, value in older if recipe[key] == value} - {"settle"}
        return {key: value for key, value in recipe.items() if key not in unnamed}

    def searching_as(self, terms: Mapping[str, Any]) -> Self:
        """Search settings that were not given come from a folder's `terms`, as defaults move."""
        kept = SearchSettings.model_fields.keys() - self.model_fields_set
        earlier = former_values(SearchSettings) | dict(terms)
        return self.model_copy(update={key: earlier[key] for key in kept & earlier.keys()})

    def training(self, first: Checkpoint) -> TrainSettings:
        """Those of every candidate, but for its first weights and its seed."""
        learnt = first.training.get("recipe", {})
        defaults = {
            **{key: learnt[key] for key in UNITS if key in learnt},
            "epochs": self.epochs,
            "lr": self.lr or FINE_TUNING * first.architecture.defaults["lr"],
            "device": self.device,
            "keep_epochs": 0,
        }
        return TrainSettings.model_validate(defaults | _assigned(self.train))

    def gate(self) -> MatchSettings:
        return MatchSettings(
            **self.model_dump(include={"book", "max_plies", "threads", "elo0", "elo1"}),
            seed=seed_from(self.seed, "gates"),
            pairs=self.gate_games // 2,
            sprt=True,
            elo_model="logistic",
        )

    def rating(self) -> RateSettings | None:
        if not self.rating_games:
            return None
        return RateSettings(
            **self.model_dump(include={"book", "max_plies", "threads", "anchor", "stockfish"}),
            seed=seed_from(self.seed, "ratings"),
            games=self.rating_games,
        )


def _assigned(assignments: list[str]) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"write {assignment!r} as KEY=VALUE, like batch_size=256.")
        values[key.strip().replace("-", "_")] = value.strip()
    return values
