"""Where a run stands. With the weights and the optimizer, this is all that resuming needs.

There is no generator to save: the order of the data follows from the seed and the epoch.
"""

from typing import Literal

from pydantic import BaseModel, Field

Ending = Literal["epochs", "minutes", "plateau"]


class Epoch(BaseModel):
    """One entry of `train_history.json`. The `val_` figures are None without held-out games."""

    version: int = 1
    epoch: int
    step: int
    positions: int
    """Trained on so far, counting each again in every epoch."""
    loss: float
    policy_loss: float
    value_loss: float
    top1_acc: float
    topk_acc: float
    tgt_entropy: float
    val_loss: float | None = None
    val_policy_loss: float | None = None
    val_value_loss: float | None = None
    val_top1_acc: float | None = None
    val_topk_acc: float | None = None
    val_tgt_entropy: float | None = None
    lr: float
    epoch_time_s: float
    elapsed_s: float
    positions_per_s: float
    data_wait_share: float
    plateau: bool = False

    @property
    def judged_loss(self) -> float:
        return self.loss if self.val_loss is None else self.val_loss

    def without_validation(self) -> "Epoch":
        figures = [name for name in Epoch.model_fields if name.startswith("val_")]
        return self.model_copy(update=dict.fromkeys(figures))


class EpochSums(BaseModel):
    """The epoch in progress."""

    positions: int = 0
    """Also the place in the epoch's order at which the next batch starts."""
    sums: dict[str, float] = Field(default_factory=dict)
    """Each metric, summed over those positions."""
    seconds: float = 0
    seconds_waiting: float = 0


class State(BaseModel):
    step: int = 0
    positions: int = 0
    seconds: float = 0
    lr: float = 0
    tally: EpochSums = Field(default_factory=EpochSums)
    history: list[Epoch] = Field(default_factory=list)
    ending: Ending | None = None
