"""A network's losses on a dataset that it has not seen, by one measure for both families."""

from delegate.runtime.errors import InputError
from training.data.dataset import Dataset
from training.data.seen import size_of, unseen
from training.networks.modules import require_as_trained, require_device
from training.networks.runs import open_checkpoint
from training.trainer.feed import batches
from training.trainer.holdout import CURE, history_of, note_left_out
from training.trainer.learner import Learner
from training.trainer.losses import METRICS
from training.trainer.settings import TrainSettings, complete_recipe

MOST_LEFT_OUT = 0.02
"""Networks that have seen different parts of a dataset would be compared on different games."""


def assess(player: str, data: str, settings: TrainSettings) -> dict[str, float]:
    """The means of `METRICS`, against the targets that `settings` describe."""
    checkpoint, dataset = open_checkpoint(player), Dataset(data)
    require_as_trained(checkpoint)
    everything, _ = dataset.sides(0)
    kept, reasons = unseen(dataset, everything, history_of(checkpoint, [dataset]), [dataset])
    if (share := 1 - size_of(kept) / dataset.positions) > MOST_LEFT_OUT:
        raise InputError(
            f"{player} was trained on {share:.0%} of {data}, or may have been: "
            f"{'; '.join(reasons)}. {CURE}"
        )
    note_left_out(dataset.positions, kept, reasons)

    # Line values are for sparse networks alone, and both families must get the same measure.
    settings = settings.model_copy(update={"line_values": False, "value_weight": 1})
    recipe = complete_recipe(settings, checkpoint.architecture.name, dataset)
    device, positions = require_device(settings.device), dataset.select(kept)
    learner, means = Learner(checkpoint, recipe, device, False), dict.fromkeys(METRICS, 0.0)
    for batch in batches(positions, recipe, device):
        for name, mean in zip(METRICS, learner.assess(batch).tolist(), strict=True):
            means[name] += mean * len(batch["scores"]) / len(positions)
    return means
