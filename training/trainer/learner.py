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
from training.trainer.ranks import ALONE, Ranks
from training.trainer.settings import Recipe

Measure = Callable[[Batch], tuple[Tensor, Tensor]]


class Learner:
    def __init__(
        self,
        start: Checkpoint,
        recipe: Recipe,
        device: torch.device,
        compile: bool,
        ranks: Ranks = ALONE,
    ) -> None:
        self.module = module_of(start).to(device)
        self._recipe, self._ranks = recipe, ranks
        self.optimizer = AdamW(self.module, recipe, start.optimizer)
        gpu_resnet = device.type == "cuda" and not isinstance(self.module, SparseNetwork)
        self._bf16 = gpu_resnet and torch.cuda.get_device_capability(device) >= (8, 0)
        self._measure_full_batch: Measure = self._measure
        if gpu_resnet and compile:
            self._measure_full_batch = torch.compile(self._measure, dynamic=False)

    def learn(self, batch: Batch, lr: float) -> Tensor:
        """Take one step. Returns the batch's metrics, on the device."""
        return self._step(batch, lr)

    def rehearse(self, batch: Batch) -> None:
        """Take a step and undo it, so that whatever is compiled or loaded on first use is ready."""
        weights = {name: x.clone() for name, x in self.module.state_dict().items()}
        moments = self.optimizer.state()
        self._step(batch, 0)
        self.module.load_state_dict(weights)
        self.optimizer.restore(moments)

    def _step(self, batch: Batch, lr: float) -> Tensor:
        if not self.module.training:
            self.module.train()
        # Compiled code is for one shape, and an epoch's short last batch is not worth another.
        full = len(batch["scores"]) == len(self._ranks.share(self._recipe.batch_size))
        loss, metrics = self._weigh(batch, self._measure_full_batch if full else self._measure)
        loss.backward()  # type: ignore[no-untyped-call]
        if self._ranks.count > 1:
            gradients = [x.grad for x in self.module.parameters() if x.grad is not None]
            self._ranks.add_up([*gradients, metrics])
        self.optimizer.step(lr)
        return metrics

    def assess(self, batch: Batch) -> Tensor:
        if self.module.training:
            self.module.eval()
            # Each rank normalised its own rows. The statistics that get saved are the leader's.
            statistics = [x for x in self.module.buffers() if x.is_floating_point()]
            self._ranks.add_up([x.mul_(self._ranks.leads) for x in statistics])
        with torch.no_grad():
            _, metrics = self._weigh(batch, self._measure)
        self._ranks.add_up([metrics])
        return metrics

    def _weigh(self, batch: Batch, measure: Measure) -> tuple[Tensor, Tensor]:
        """The loss and the metrics, such that their sums over the ranks are the whole batch's."""
        if (share := batch.get("share")) is None:
            loss, metrics = measure(batch)
            return loss, metrics.detach()
        # Rows differ in how many value targets they have.
        targets = (~self._value_targets(batch).isnan()).sum() * (share > 0)
        self._ranks.add_up([targets])
        own = torch.where(share > 0, share * targets.clamp(min=1), 1)
        loss, metrics = measure(batch | {"targets": own})
        return loss * share, metrics.detach() * share

    def _value_targets(self, batch: Batch) -> Tensor:
        return value_targets(batch["scores"], batch["results"], self._recipe, "children" in batch)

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
            if "legal" in batch:
                logits = logits.masked_fill(~batch["legal"], -torch.inf)
            places = batch["moves"].long().clamp(min=0)
        policy = policy_targets(scores, self._recipe)
        value = self._value_targets(batch)
        return measure(logits, places, policy, values, value, self._recipe, batch.get("targets"))
