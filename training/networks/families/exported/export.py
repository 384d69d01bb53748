"""From the user's torch module to an ONNX graph whose weights can be put in later."""

import io
import logging
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from delegate.runtime.errors import InputError
from engine._native.networks import MOVES, PLANES
from training.networks.architecture import Tensors
from training.networks.families.exported.source import ModuleSource, blaming
from training.networks.weights import tensors_of

_ROWS = 3
_PREFIX = "net."


def module_from(source: ModuleSource, seed: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        module = source.make()
        if not isinstance(module, nn.Module):
            raise InputError(f"{source.path}:{source.maker} is not a torch module.")
        # This also makes the weights of lazy layers. A bare `squeeze()` fails only on one row.
        for rows in (_ROWS, 1):
            _require_shapes(source, module.eval(), rows)
    return module


def _require_shapes(source: ModuleSource, module: nn.Module, rows: int) -> None:
    with blaming(source), torch.no_grad():
        outputs = module(_planes()[:rows])
    pair = outputs if isinstance(outputs, tuple | list) else [outputs]
    shapes = [tuple(getattr(each, "shape", ())) for each in pair]
    if shapes != [(rows, MOVES), (rows,)]:
        raise InputError(
            f"{source.path}:{source.maker} must map planes (N, {PLANES}, 8, 8) to move logits "
            f"(N, {MOVES}) and values (N,). For N = {rows} it gave {', '.join(map(str, shapes))}."
        )


def stored_weights(module: nn.Module) -> Tensors:
    """All that float32 holds exactly. The rest, such as an infinite mask, stays in the graph."""
    found = {}
    for name, tensor in tensors_of(module).items():
        copy = tensor.detach().float()
        if copy.isfinite().all() and (copy.to(tensor.dtype) == tensor).all():
            found[name] = copy.numpy().copy()
    return found


def graph_of(source: ModuleSource, module: nn.Module, stored: Tensors) -> onnx.ModelProto:
    """The initializers of `stored` are empty, and have its names as their `doc_string`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    quiet = io.StringIO()
    with (
        blaming(source, "cannot be exported"),
        # The fused kernels lay their results out in a way that the exporter trips over.
        sdpa_kernel(SDPBackend.MATH),
        warnings.catch_warnings(),
        redirect_stdout(quiet),
        redirect_stderr(quiet),
    ):
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            _AsPlayed(module).eval(),
            (_planes(),),
            input_names=["planes"],
            output_names=["policy", "value"],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            optimize=False,  # It would fold the weights into each other.
            verbose=False,
        )
    assert program
    model: onnx.ModelProto = program.model_proto
    first_name = {id(tensor): name for name, tensor in tensors_of(module).items()}
    aliases = [
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ]
    names = {_PREFIX + alias: first_name[id(tensor)] for alias, tensor in aliases}
    for initializer in model.graph.initializer:
        if (name := names.get(initializer.name)) in stored:
            initializer.doc_string, initializer.raw_data = name, b""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.value_info, *graph.input, *graph.output]
    for part in parts:
        del part.metadata_props[:]  # They name this machine's paths.
    return model


class _AsPlayed(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.net(planes)
        return logits.float(), values.float()[:, None]


def _planes() -> Tensor:
    return torch.zeros(_ROWS, PLANES, 8, 8)
