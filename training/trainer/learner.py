"""A network and its optimizer: one step of training, or of validation."""

from collections.abc import Callable

import torch
from torch import Tensor

from training.networks.checkpoint import Checkpoint
from training.networks.modules import module_of
from training.networks.sparse import SparseNetwork
from training.trainer.feed import Batch
from training.trainer.losses import measure, policy_targets, value_targets
from training.trainer.optimizer import AdamW
from training.trainer.settings import Recipe


class Learner:
    def __init__(
        self, start: Checkpoint, recipe: Recipe, device: torch.device, compile: bool
    ) -> None:
        self.module = module_of(start).to(device)
        self._recipe = recipe
        self.optimizer = AdamW(self.module, recipe, start.optimizer)
        gpu_resnet = device.type == "cuda" and not isinstance(self.module, SparseNetwork)
        self._bf16 = gpu_resnet and torch.cuda.get_device_capability(device) >= (8, 0)
        self._measure_full_batch: Callable[[Batch], tuple[Tensor, Tensor]] = self._measure
        if gpu_resnet and compile:
            self._measure_full_batch = torch.compile(self._measure, dynamic=False)

    def learn(self, batch: Batch, lr: float) -> Tensor:
        """Take one step. Returns the batch's metrics, on the device."""
        if not self.module.training:
            self.module.train()
        # Compiled code is for one shape, and an epoch's short last batch is not worth another.
        full = len(batch["scores"]) == self._recipe.batch_size
        loss, metrics = (self._measure_full_batch if full else self._measure)(batch)
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step(lr)
        return metrics.detach()

    def assess(self, batch: Batch) -> Tensor:
        self.module.eval()
        with torch.no_grad():
            return self._measure(batch)[1]

    def _measure(self, batch: Batch) -> tuple[Tensor, Tensor]:
        scores, line_values = batch["scores"], "children" in batch
        if isinstance(self.module, SparseNetwork):
            inputs = batch["inputs"]
            logits = self.module.policy(inputs, batch["moves"])
            places = torch.arange(scores.shape[1], device=scores.device).expand_as(scores)
            if line_values:
                inputs = torch.cat([inputs, batch["children"].flatten(0, 1)])
            values = self.module.value(inputs)
        else:
            with torch.autocast(scores.device.type, torch.bfloat16, self._bf16):
                logits, values = self.module(batch["planes"])
            places = batch["moves"].long().clamp(min=0)
        policy = policy_targets(scores, self._recipe)
        value = value_targets(scores, batch["results"], self._recipe, line_values)
        return measure(logits, places, policy, values, value, self._recipe)
