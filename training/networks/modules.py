"""Between checkpoints and torch: modules, their weights, and the device that they run on."""

import torch
from torch import nn

from delegate.runtime.errors import InputError, SetupError
from training.networks.architecture import Sparse
from training.networks.checkpoint import Checkpoint, Tensors
from training.networks.resnet import ResNet
from training.networks.sparse import SparseNetwork


def module_of(checkpoint: Checkpoint) -> SparseNetwork | ResNet:
    architecture = checkpoint.architecture
    module: SparseNetwork | ResNet
    if isinstance(architecture, Sparse):
        module = SparseNetwork(architecture)
    else:
        module = ResNet(architecture).to(memory_format=torch.channels_last)
    module.load_state_dict({name: torch.tensor(x) for name, x in checkpoint.weights.items()})
    return module


def weights_of(module: nn.Module) -> Tensors:
    """A copy of the weights, without the batch counters that nothing reads."""
    state = module.state_dict()
    return {name: x.cpu().numpy().copy() for name, x in state.items() if x.is_floating_point()}


def require_device(name: str) -> torch.device:
    """The device, or an error at once: nothing falls back to the CPU."""
    if name == "cpu":
        return torch.device(name)
    kind, colon, number = name.partition(":")
    if kind != "cuda" or (colon and not number.isdecimal()):
        raise InputError(f"{name!r:.40} is not a device. Name cpu, cuda or cuda:N.")
    index, found = int(number or 0), torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= found:
        cause = f"torch finds {found} GPUs" if torch.version.cuda else "this torch has no CUDA"
        raise SetupError(
            f"The device {name} was asked for, but {cause}. Check the driver with nvidia-smi and "
            "install a CUDA build of torch, or set the device to cpu."
        )
    return torch.device(kind, index)
