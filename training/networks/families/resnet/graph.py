"""A ResNet as an ONNX graph, built from its weights without torch."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from engine._native.networks import MOVES, PLANES
from training.networks.architecture import Tensors
from training.networks.families.resnet.shapes import NORM_PARTS, normalised_convolutions

OPSET, IR_VERSION = 17, 8
NORM_EPSILON = 1e-5
HEAD_CONVOLUTIONS = ("policy_conv", "value_conv")


def onnx_model(blocks: int, weights: Tensors) -> onnx.ModelProto:
    """From `planes` [B, 19, 8, 8] to `policy` [B, 4672] and `value` [B, 1]."""
    layers = _folded(blocks, weights)
    nodes = []

    def node(operator: str, inputs: list[str], name: str = "", **attributes: object) -> str:
        name = name or f"{inputs[0]}/{operator}"
        nodes.append(
            helper.make_node(operator, inputs, [name], name, None, None, None, **attributes)
        )
        return name

    def layer(name: str, x: str) -> str:
        inputs, shape = [x, f"{name}.weight", f"{name}.bias"], layers[f"{name}.weight"].shape
        if len(shape) == 2:
            return node("Gemm", inputs, name, transB=1)
        return node("Conv", inputs, name, pads=[shape[-1] // 2] * 4)

    x = node("Relu", [layer("stem.0", "planes")])
    for block in range(blocks):
        inner = node("Relu", [layer(f"trunk.{block}.conv1", x)])
        x = node("Relu", [node("Add", [layer(f"trunk.{block}.conv2", inner), x])])
    node("Flatten", [layer("policy_conv", x)], "policy")
    value = node("Flatten", [node("Relu", [layer("value_conv", x)])])
    node("Tanh", [layer("value_fc2", node("Relu", [layer("value_fc1", value)]))], "value")

    def port(name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])

    graph = helper.make_graph(
        nodes,
        "resnet",
        [port("planes", PLANES, 8, 8)],
        [port("policy", MOVES), port("value", 1)],
        [numpy_helper.from_array(tensor, name) for name, tensor in layers.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def _folded(blocks: int, weights: Tensors) -> Tensors:
    """The weights, with each batch normalisation made part of its convolution."""
    layers = dict(weights)
    for convolution, norm in normalised_convolutions(blocks).items():
        gain, bias, mean, variance = (layers.pop(f"{norm}.{part}") for part in NORM_PARTS)
        scale = gain / np.sqrt(variance + NORM_EPSILON)
        layers[f"{convolution}.weight"] = weights[f"{convolution}.weight"] * scale.reshape(
            -1, 1, 1, 1
        )
        layers[f"{convolution}.bias"] = bias - mean * scale
    return layers
