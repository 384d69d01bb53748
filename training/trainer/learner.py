"""A network and its optimizer: one step of training, or of validation."""

from collections.abc import Callable

import torch
from torch import Tensor

from training.networks.architecture import Tensors
from training.networks.checkpoint import Checkpoint
from training.networks.devices import require_compiler
from training.networks.modules import module_of
from training.networks.weights import weights_of, with_weights
from training.trainer.feed import Batch
from training.trainer.objective import Objective
from training.trainer.optimizer import Optimizer
from training.trainer.ranks import ALONE, Ranks
from training.trainer.settings import Recipe

LossFunction = Callable[[Batch], tuple[Tensor, Tensor]]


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
        self.optimizer = Optimizer(self.module, start.architecture, recipe)
        self.optimizer.restore(start.optimizer)
        self._names, self._recipe, self._ranks = list(start.weights), recipe, ranks
        dense_on_gpu = device.type == "cuda" and start.architecture.layout == "planes"
        bf16 = dense_on_gpu and torch.cuda.get_device_capability(device) >= (8, 0)
        self._objective = Objective(start.architecture, self.module, recipe, bf16)
        self._on_full_batch: LossFunction = self._objective
        if dense_on_gpu and compile:
            require_compiler()
            self._on_full_batch = torch.compile(self._objective.__call__, dynamic=False)

    def weights(self) -> Tensors:
        return weights_of(self.module, self._names)

    def learn(self, batch: Batch, lr: float) -> Tensor:
        """Take one step. Returns the batch's metrics, on the device."""
        return self._step(batch, lr)

    def rehearse(self, batch: Batch) -> None:
        """Take a step and undo it, so that whatever is compiled or loaded on first use is ready."""
        weights, moments = self.weights(), self.optimizer.state()
        self._step(batch, 0)
        with_weights(self.module, weights)
        self.optimizer.restore(moments)

    def assess(self, batch: Batch) -> Tensor:
        if self.module.training:
            self.module.eval()
            # Each rank normalised its own rows. The statistics that get saved are the leader's.
            self._ranks.take_leaders(list(self.module.buffers()))
        with torch.no_grad():
            _, metrics = self._weigh(batch, self._objective)
        self._ranks.add_up([metrics])
        return metrics

    def _step(self, batch: Batch, lr: float) -> Tensor:
        if not self.module.training:
            self.module.train()
        # Compiled code is for one shape, and an epoch's short last batch is not worth another.
        full = len(batch["scores"]) == len(self._ranks.share(self._recipe.batch_size))
        loss, metrics = self._weigh(batch, self._on_full_batch if full else self._objective)
        loss.backward()  # type: ignore[no-untyped-call]
        if self._ranks.count > 1:
            self._add_up_gradients(metrics)
        self.optimizer.step(lr)
        return metrics

    def _add_up_gradients(self, metrics: Tensor) -> None:
        """Sum the gradients and `metrics` over the ranks, which may each skip other layers."""
        trained = [x for x in self.module.parameters() if x.requires_grad]
        gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in trained]
        users = metrics.new_tensor([x.grad is not None for x in trained])
        self._ranks.add_up([*gradients, users, metrics])
        for index, parameter in enumerate(trained):
            if parameter.grad is None and users[index]:
                parameter.grad = gradients[index]

    def _weigh(self, batch: Batch, loss_of: LossFunction) -> tuple[Tensor, Tensor]:
        """The loss and the metrics, such that their sums over the ranks are the whole batch's."""
        if (share := batch.get("share")) is None:
            loss, metrics = loss_of(batch)
            return loss, metrics.detach()
        # Rows differ in how many value targets they have.
        known = (~self._objective.value_targets(batch).isnan()).sum()
        targets = torch.where(share > 0, known, 0)
        self._ranks.add_up([targets])
        own = torch.where(share > 0, share * targets.clamp(min=1), 1)
        loss, metrics = loss_of(batch | {"targets": own})
        return loss * share, metrics.detach() * share
