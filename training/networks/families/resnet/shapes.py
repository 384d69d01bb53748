"""The tensors of a ResNet."""

from engine._native.networks import MOVES, PLANES
from training.networks.architecture import Shapes

SQUARES = 64
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


def normalised_convolutions(blocks: int) -> dict[str, str]:
    """The name of each convolution that is normalised, and of its batch normalisation."""
    trunk = {
        f"trunk.{block}.conv{n}": f"trunk.{block}.bn{n}" for block in range(blocks) for n in (1, 2)
    }
    return {"stem.0": "stem.1", **trunk, "value_conv": "value_bn"}


def shapes(blocks: int, filters: int) -> Shapes:
    ends = {"stem.0": (filters, PLANES, 3, 3), "value_conv": (1, filters, 1, 1)}
    normalised: Shapes = {}
    for convolution, norm in normalised_convolutions(blocks).items():
        shape = ends.get(convolution, (filters, filters, 3, 3))
        normalised[f"{convolution}.weight"] = shape
        for part in NORM_PARTS:
            normalised[f"{norm}.{part}"] = shape[:1]
    return normalised | {
        "policy_conv.weight": (MOVES // SQUARES, filters, 1, 1),
        "policy_conv.bias": (MOVES // SQUARES,),
        "value_fc1.weight": (SQUARES, SQUARES),
        "value_fc1.bias": (SQUARES,),
        "value_fc2.weight": (1, SQUARES),
        "value_fc2.bias": (1,),
    }
