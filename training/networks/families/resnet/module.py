"""`resnet-BxF` in torch. The layers' names are those of the `.pt` files that it also loads."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from engine._native.networks import MOVES, PLANES
from training.networks.families.resnet.shapes import SQUARES, normalised_convolutions


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


class Block(nn.Module):
    def __init__(self, filters: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(filters, filters), nn.BatchNorm2d(filters)
        self.conv2, self.bn2 = _convolution(filters, filters), nn.BatchNorm2d(filters)

    def forward(self, x: Tensor) -> Tensor:
        inner = torch.relu(self.bn1(self.conv1(x)))
        return torch.relu(x + self.bn2(self.conv2(inner)))


class ResNet(nn.Module):
    def __init__(self, blocks: int, filters: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(_convolution(PLANES, filters), nn.BatchNorm2d(filters), nn.ReLU())
        self.trunk = nn.Sequential(*(Block(filters) for _ in range(blocks)))
        self.policy_conv = nn.Conv2d(filters, MOVES // SQUARES, 1)
        self.value_conv, self.value_bn = nn.Conv2d(filters, 1, 1, bias=False), nn.BatchNorm2d(1)
        self.value_fc1, self.value_fc2 = nn.Linear(SQUARES, SQUARES), nn.Linear(SQUARES, 1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """[B, 19, 8, 8] to [B, 4672] logits and [B] values between -1 and 1, both float32."""
        x = self.trunk(self.stem(planes.contiguous(memory_format=torch.channels_last)))
        value = torch.relu(self.value_bn(self.value_conv(x))).flatten(1)
        value = self.value_fc2(torch.relu(self.value_fc1(value)))
        return self.policy_conv(x).flatten(1).float(), value.flatten().float().tanh()

    def fold_normalisations(self) -> None:
        """Make each batch normalisation part of its convolution. It then cannot be trained."""
        self.eval()
        for convolution, norm in normalised_convolutions(len(self.trunk)).items():
            layers = (self.get_submodule(convolution), self.get_submodule(norm))
            self.set_submodule(convolution, fuse_conv_bn_eval(*layers))  # type: ignore[type-var, arg-type]
            self.set_submodule(norm, nn.Identity())
