"""AdamW, with its state kept by name, as a checkpoint stores it.

The step is torch's own. `torch.optim.AdamW` is avoided since it imports the compiler, which takes
longer than all the rest of a run's start.
"""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from training.networks.checkpoint import Tensors
from training.trainer.settings import Recipe

BETAS, EPSILON = (0.9, 0.999), 1e-8


class AdamW:
    def __init__(self, module: torch.nn.Module, recipe: Recipe, saved: Tensors) -> None:
        self._parameters = dict(module.named_parameters())
        self._names_by_decay: dict[float, list[str]] = {}
        self._state: dict[str, Tensor] = {}
        for name, parameter in self._parameters.items():
            self._names_by_decay.setdefault(_decay(name, parameter, recipe), []).append(name)
            self._state[f"{name}/step"] = parameter.new_zeros(())
            # The fused step needs each moment laid out in memory as its parameter is.
            self._state[f"{name}/exp_avg"] = torch.zeros_like(parameter)
            self._state[f"{name}/exp_avg_sq"] = torch.zeros_like(parameter)
        self.restore(saved)

    def restore(self, saved: Tensors) -> None:
        for key, array in saved.items():
            self._state[key].copy_(torch.tensor(array))

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Apply the gradients, and clear them."""
        for decay, names in self._names_by_decay.items():
            parameters: list[Tensor] = [self._parameters[name] for name in names]
            gradients = [x.grad for x in parameters if x.grad is not None]
            means, squares, steps = (
                [self._state[f"{name}/{part}"] for name in names]
                for part in ("exp_avg", "exp_avg_sq", "step")
            )
            adamw(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                maximize=False,
                lr=lr,
                weight_decay=decay,
                beta1=BETAS[0],
                beta2=BETAS[1],
                eps=EPSILON,
            )
        for parameter in self._parameters.values():
            parameter.grad = None

    def state(self) -> Tensors:
        return {key: tensor.cpu().numpy().copy() for key, tensor in self._state.items()}


def _decay(name: str, parameter: Tensor, recipe: Recipe) -> float:
    if name.endswith(".difference"):
        return recipe.difference_decay
    return recipe.weight_decay if parameter.dim() > 1 else 0
