"""From raw labels to targets, and from a network's answers to losses and accuracies."""

import torch
from torch import Tensor

from training.trainer.settings import Recipe

CENTIPAWNS = 100
METRICS = ("loss", "policy_loss", "value_loss", "top1_acc", "topk_acc", "tgt_entropy")


def policy_targets(scores: Tensor, recipe: Recipe) -> Tensor:
    """[B, K] scores, best first and padded with -inf, to [B, K] probabilities."""
    if recipe.targets == "soft":
        return torch.softmax(scores / (CENTIPAWNS * recipe.temperature), 1)
    targets = torch.zeros_like(scores)
    targets[:, 0] = 1
    return targets


def value_targets(scores: Tensor, results: Tensor, recipe: Recipe, line_values: bool) -> Tensor:
    """[B] targets from -1 to 1, NaN where there is none.

    With `line_values`, B * K more follow: the position after each line, for its own mover.
    Those never happened in the game, so its result says nothing of them.
    """
    lines = torch.tanh(scores / (2 * CENTIPAWNS * recipe.value_scale))
    targets = lines[:, 0]
    if recipe.value == "result":
        targets = results
    elif recipe.value == "blend":
        targets = torch.where(results.isnan(), targets, targets.lerp(results, recipe.blend))
    if not line_values:
        return targets
    return torch.cat([targets, torch.where(scores.isinf(), torch.nan, -lines).flatten()])


def measure(
    logits: Tensor,
    places: Tensor,
    policy: Tensor,
    values: Tensor,
    value: Tensor,
    recipe: Recipe,
    targets: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The loss to follow, and the means of `METRICS`, for the targets `policy` and `value`.

    `places` [B, K] says where each line's move is among `logits`. Nothing here has a shape that
    depends on the data, so a GPU is never waited for. `targets` replaces the count of known value
    targets, over which the value's loss is averaged.
    """
    log_policy = logits.log_softmax(1)
    of_lines = log_policy.gather(1, places)
    policy_loss = -(policy * torch.where(policy > 0, of_lines, 0)).sum() / len(logits)

    known = ~value.isnan()
    errors = (values - value.nan_to_num()) * known
    count = known.sum().clamp(min=1) if targets is None else targets
    value_loss = errors.square().sum() / count
    followed = loss = policy_loss + recipe.value_weight * value_loss
    if clip := recipe.value_clip:
        beyond = (errors.abs() - clip).relu().square().sum() / count
        followed = loss - recipe.value_weight * beyond

    with torch.no_grad():
        # A tie counts against the best move, which the sparse layout always lists first.
        rank = (log_policy >= of_lines[:, :1]).sum(1)
        accuracies = [(rank <= k).float().mean() for k in (1, recipe.top_k)]
        entropy = torch.special.entr(policy).sum() / len(logits)
        return followed, torch.stack([loss, policy_loss, value_loss, *accuracies, entropy])
