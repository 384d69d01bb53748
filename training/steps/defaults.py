"""The defaults inside each stage, as a table that is registered, so that later runs keep them.

The `FORMER_` values are for registrations that have no such table. They never change.
"""

from typing import Annotated, Literal

from pydantic import Field

from delegate.runtime.settings import Formerly, Settings
from training.arena.match import MatchSettings
from training.networks.checkpoint import Checkpoint
from training.selfplay.settings import FINE_TUNING, SelfplaySettings
from training.trainer.settings import Choices, Rules, TrainSettings

FORMER_RULES = {
    "families": {
        "sparse": {"lr": 0.01, "value_weight": 1.0},
        "resnet": {"batch_size": 256, "lr": 0.002, "weight_decay": 0.05, "value_weight": 4.0},
    },
    "warm_start": 0.1,
    "batch_size": 512,
    "large_batch_size": 1024,
    "large_dataset": 1_000_000,
    "weight_decay": 0.3,
    "difference_decay": 3.0,
    "steps_at_full_decay": 240,
    "targets": "soft",
    "value": "score",
}
FORMER_MEASURE = {"temperature": 0.6, "value_scale": 3.0, "top_k": 3, "value": "score"}
FORMER_ROUNDS = {
    "train": {
        **dict.fromkeys(["network", "init_from", "epochs", "minutes", "max_positions", "lr"]),
        **dict.fromkeys(["targets", "value", "batch_size", "value_weight"]),
        **dict.fromkeys(["weight_decay", "difference_decay"]),
        "seed": 0,
        "validation_share": 0.02,
        "temperature": 0.6,
        "blend": 0.25,
        "top_k": 3,
        "value_scale": 3.0,
        "line_values": True,
        "schedule": "cosine",
        "warmup": 0.02,
        "patience": 3,
        "stop_on_plateau": False,
    },
    "rules": FORMER_RULES,
    "fine_tuning": 0.2,
    "gate": {"alpha": 0.05, "beta": 0.05, "book_plies": 16},
}


class RegisteredTraining(TrainSettings):
    defaults: Annotated[Rules, Formerly(FORMER_RULES)] = Field(default_factory=Rules)
    """The constants of the rules that fill in what is left unset."""

    def rules(self) -> Rules:
        return self.defaults


class LossTerms(Settings):
    """The terms of a `loss` step's losses."""

    temperature: float = Field(default_factory=lambda: Choices().temperature)
    value_scale: float = Field(default_factory=lambda: Choices().value_scale)
    top_k: int = Field(default_factory=lambda: Choices().top_k)
    value: Literal["score", "result", "blend"] = Field(default_factory=lambda: Rules().value)
    """Where the data has scores."""


class Gate(Settings):
    alpha: float = Field(default_factory=lambda: MatchSettings().alpha)
    beta: float = Field(default_factory=lambda: MatchSettings().beta)
    book_plies: int = Field(default_factory=lambda: MatchSettings().book_plies)


class Rounds(Settings):
    """What the stages inside self-play run with, unless a setting says otherwise."""

    train: Choices = Field(default_factory=Choices)
    rules: Rules = Field(default_factory=Rules)
    fine_tuning: float = Field(FINE_TUNING, gt=0)
    gate: Gate = Field(default_factory=Gate)


class RegisteredSelfplay(SelfplaySettings):
    defaults: Rounds = Field(exclude=True)

    def training(self, first: Checkpoint) -> TrainSettings:
        usual, rules = self.defaults, self.defaults.rules
        lr = self.lr or usual.fine_tuning * rules.of_family(first.architecture)["lr"]
        chosen = super().training(first).model_dump(exclude_unset=True)
        return RegisteredTraining(**usual.train.model_dump() | chosen | {"lr": lr}, defaults=rules)

    def gate(self) -> MatchSettings:
        return super().gate().model_copy(update=self.defaults.gate.model_dump())
