"""torch's AdamW, with its state named as a checkpoint stores it: `PARAMETER/exp_avg`."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from training.networks.architecture import Architecture, Tensors
from training.trainer.settings import Recipe


class Optimizer:
    """A parameter that gets no gradient, as a frozen or an unused one, is left as it is."""

    def __init__(self, module: nn.Module, architecture: Architecture, recipe: Recipe) -> None:
        self._parameters = dict(module.named_parameters())
        by_decay: dict[float, list[Tensor]] = defaultdict(list)
        for name, parameter in self._parameters.items():
            if architecture.has_difference_decay(name):
                by_decay[recipe.difference_decay].append(parameter)
            else:
                by_decay[recipe.weight_decay if parameter.dim() > 1 else 0].append(parameter)
        groups = [{"params": group, "weight_decay": decay} for decay, group in by_decay.items()]
        self._adamw = torch.optim.AdamW(groups, fused=True)

    def step(self, lr: float) -> None:
        """Apply the gradients, and clear them."""
        for group in self._adamw.param_groups:
            group["lr"] = lr
        self._adamw.step()
        self._adamw.zero_grad()

    def state(self) -> Tensors:
        return {
            f"{name}/{part}": tensor.cpu().numpy().copy()
            for name, parameter in self._parameters.items()
            for part, tensor in self._adamw.state.get(parameter, {}).items()
        }

    def restore(self, saved: Tensors) -> None:
        self._adamw.state.clear()
        for key, array in saved.items():
            name, _, part = key.rpartition("/")
            parameter = self._parameters[name]
            tensor = torch.tensor(array, device=parameter.device)
            if part != "step":
                # The fused step needs each moment laid out in memory as its parameter is.
                tensor = torch.empty_like(parameter).copy_(tensor)
            self._adamw.state[parameter][part] = tensor
