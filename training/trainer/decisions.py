"""The learning rate, plateaus, the end of a run, and which checkpoints to keep."""

import math
from collections.abc import Sequence

from training.trainer.settings import Recipe
from training.trainer.state import Ending, Epoch, State

FINAL_RATE = 0.01
"""The share of the peak rate at which the cosine ends."""
LEAST_GAIN = 0.0005
"""A loss must fall by this share to count as better."""


def share_spent(recipe: Recipe, epochs: float, seconds: float) -> float:
    """Of whichever budget is nearer its end."""
    of_epochs = epochs / recipe.epochs if recipe.epochs else 0
    of_minutes = seconds / 60 / recipe.minutes if recipe.minutes else 0
    return min(1, max(of_epochs, of_minutes))


def learning_rate(recipe: Recipe, spent: float) -> float:
    if spent < recipe.warmup:
        return recipe.lr * spent / recipe.warmup
    if recipe.schedule == "constant":
        return recipe.lr
    if recipe.schedule == "linear":
        return recipe.lr * (1 - spent) / (1 - recipe.warmup)
    cosine = (1 + math.cos(math.pi * (spent - recipe.warmup) / (1 - recipe.warmup))) / 2
    return recipe.lr * (FINAL_RATE + (1 - FINAL_RATE) * cosine)


def on_plateau(losses: Sequence[float], patience: int) -> bool:
    earlier, recent = losses[:-patience], losses[-patience:]
    return bool(earlier) and min(recent) > min(earlier) * (1 - LEAST_GAIN)


def out_of_time(recipe: Recipe, seconds: float) -> bool:
    return recipe.minutes is not None and seconds >= 60 * recipe.minutes


def ending(recipe: Recipe, state: State) -> Ending | None:
    """Why the run ends after its latest epoch, if it does."""
    if out_of_time(recipe, state.seconds):
        return "minutes"
    if len(state.history) == recipe.epochs:
        return "epochs"
    return "plateau" if recipe.stop_on_plateau and state.history[-1].plateau else None


def expendable(
    saved: Sequence[int], history: Sequence[Epoch], keep: int, keep_epochs: int
) -> list[int]:
    """The steps, among the `saved` ones in order, whose checkpoints the run no longer wants."""
    wanted = set(saved[-keep:])
    if history:
        wanted.add(min(history, key=lambda epoch: epoch.judged_loss).step)
    if keep_epochs:
        # The stride only ever doubles, so an epoch that was dropped is never wanted again.
        stride = 1
        while len(history) // stride > keep_epochs:
            stride *= 2
        wanted.update(epoch.step for epoch in history[stride - 1 :: stride])
    return [step for step in saved if step not in wanted]
