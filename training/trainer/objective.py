"""A network's loss and metrics on one batch."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from training.networks.architecture import Architecture
from training.networks.families.sparse.module import SparseNetwork
from training.networks.families.sparse.twin_module import TwinNetwork
from training.trainer.feed import Batch
from training.trainer.losses import measure, policy_targets, value_targets
from training.trainer.settings import Recipe


@dataclass(frozen=True)
class Objective:
    architecture: Architecture
    module: nn.Module
    recipe: Recipe
    bf16: bool = False

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and the means of `METRICS`."""
        predict = self._on_planes if self.architecture.layout == "planes" else self._on_rows
        logits, places, values = predict(batch)
        policy, value = policy_targets(batch["scores"], self.recipe), self.value_targets(batch)
        return measure(logits, places, policy, values, value, self.recipe, batch.get("targets"))

    def value_targets(self, batch: Batch) -> Tensor:
        scores, results = batch["scores"], batch["results"]
        if "valued" in batch:
            return value_targets(scores, results, self.recipe, line_values=True)[batch["valued"]]
        return value_targets(scores, results, self.recipe, "children" in batch)

    def _on_rows(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the place among them of each line's move, and the values."""
        module, inputs, scores = cast(SparseNetwork, self.module), batch["inputs"], batch["scores"]
        logits = module.policy(inputs, batch["moves"])
        places = torch.arange(scores.shape[1], device=scores.device).expand_as(scores)
        if "views" in batch:
            return logits, places, cast(TwinNetwork, module).value(batch["views"], batch["phases"])
        if "children" in batch:
            inputs = torch.cat([inputs, batch["children"].flatten(0, 1)])
        return logits, places, module.value(inputs)

    def _on_planes(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(batch["planes"].device.type, torch.bfloat16, self.bf16):
            logits, values = self.module(batch["planes"])
        if "legal" in batch:
            logits = logits.masked_fill(~batch["legal"], -torch.inf)
        return logits, batch["moves"].long().clamp(min=0), values
